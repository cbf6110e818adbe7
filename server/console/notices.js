// Notices of changes that are under way, done or failed. They stay when the view changes.
import { byId, html, update } from "./dom.js";

const DONE_MS = 6000;
const notices = new Map(); // by subject: {text, state}

function draw() {
  const notice = ([subject, one]) =>
    html("p", { class: `notice ${one.state === "failed" ? "error" : `dot ${one.state}`}`, "data-key": subject }, one.text,
      one.state === "failed" && html("button", { class: "small", click: () => dismiss(subject, one) }, "Dismiss"));
  update(byId("notices"), [...notices].map(notice));
}

function dismiss(subject, notice) {
  if (notices.get(subject) === notice) notices.delete(subject);
  draw();
}

/** @type {(subject: string) => boolean} */
export const isBusy = (subject) => notices.get(subject)?.state === "running";

/**
 * Tells of a change from its start to its end. A failure stays until it is dismissed.
 * @param {string} subject
 * @param {[string, string]} verbs such as "Removing" and "Removed"
 * @param {Promise<unknown>} change
 * @returns {Promise<boolean>} whether it succeeded
 */
export async function report(subject, [doing, done], change) {
  notices.set(subject, { text: `${doing} ${subject}…`, state: "running" });
  draw();
  const notice = await change.then(
    () => ({ text: `${done} ${subject}.`, state: "succeeded" }),
    (error) => ({ text: `${doing} ${subject} failed. ${error.message}`, state: "failed" }));
  notices.set(subject, notice);
  draw();
  if (notice.state === "succeeded") setTimeout(() => dismiss(subject, notice), DONE_MS);
  return notice.state === "succeeded";
}
