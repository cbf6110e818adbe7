// Questions in modal dialogs.
import { byId, say } from "./dom.js";

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>} whether it was accepted
 */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** @type {(question: string, warning: string) => Promise<boolean>} */
export function confirmed(question, warning) {
  byId("confirm-title").textContent = question;
  byId("confirm-text").textContent = warning;
  return ask(byId("confirm-dialog"));
}

/**
 * Shows a dialog's form until `send` succeeds or the user cancels. A failure keeps what was typed.
 * @template T
 * @param {HTMLDialogElement} dialog
 * @param {() => Promise<T>} send
 * @returns {Promise<T | undefined>} what `send` gave, even if the dialog was closed meanwhile
 */
export async function askAndSend(dialog, send) {
  const form = dialog.querySelector("form");
  const problem = dialog.querySelector(".error");
  let sending;
  const fail = (error) => {
    sending = undefined;
    say(problem, error.message);
  };
  say(problem);
  form.onsubmit = (event) => {
    if (event.submitter?.value !== "yes") return;
    event.preventDefault();
    sending ??= send().then((result) => (dialog.close("yes"), result), fail);
  };
  await ask(dialog);
  return sending;
}
