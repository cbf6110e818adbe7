// Keeps a view current, and says so when it is not.
import { say } from "./dom.js";

const PATIENCE_MS = 10000;

/**
 * Reads and draws until the signal aborts or the server refuses the key. The view has a `.error`
 * for a failure, and a `.readings` that is hidden until the first answer, and fades without one.
 * @template T
 * @param {HTMLElement} view
 * @param {AbortSignal} signal
 * @param {{everyMs: number, read: (signal: AbortSignal) => Promise<T>, draw: (data: T) => void}} task
 * @returns {() => Promise<void>} reads again at once
 */
export function watch(view, signal, { everyMs, read, draw }) {
  const problem = view.querySelector(":scope > .error");
  const readings = view.querySelector(":scope > .readings");
  let timer;
  let latest = 0;

  function show({ data, error }) {
    const isRefused = [400, 401, 403, 404].includes(error?.status);
    const focused = document.activeElement;
    say(problem, error && error.message + (error.status === 403 ? " Enter one with the Key button." : ""));
    readings.classList.toggle("stale", Boolean(error));
    if (!error || isRefused) readings.hidden = isRefused;
    if (!error) draw(data);
    // A button goes with its row. The keyboard then goes on from the view, not from the page's top.
    if (!focused.isConnected && document.activeElement === document.body) view.focus({ preventScroll: true });
    if (!isRefused) timer = setTimeout(refreshIfSeen, everyMs);
  }

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const turn = ++latest;
    const outcome = await read(AbortSignal.timeout(PATIENCE_MS)).then((data) => ({ data }), (error) => ({ error }));
    if (turn === latest && !signal.aborted) show(outcome);
  }

  function refreshIfSeen() {
    if (!document.hidden) refresh();
    else document.addEventListener("visibilitychange", refresh, { once: true, signal });
  }

  readings.hidden = true; // what it holds may be another key's
  say(problem);
  refresh();
  return refresh;
}
