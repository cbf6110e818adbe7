import { askForKey } from "./api.js";
import { byId } from "./dom.js";
import { showPool } from "./pool.js";
import { showTry } from "./try.js";

function route() {
  const view = location.hash === "#pool" ? "pool" : "try";
  for (const name of ["try", "pool"]) {
    byId(name).hidden = name !== view;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
  document.title = view === "pool" ? "Pool · Kiln" : "Kiln";
  scrollTo(0, 0);
  if (view === "pool") showPool();
  else showTry();
}

byId("key-open").addEventListener("click", () =>
  askForKey("A tenant's key runs jobs. An admin key also sees and changes the pool."),
);
addEventListener("hashchange", route);
addEventListener("keychange", route);
route();
