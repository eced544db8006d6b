// Keeps a page current without touching what is being typed. Every page works without it.

const REFRESH_INTERVAL = 2000;
const TAP_DELAY = 1200;
const main = document.querySelector("main");
const address = new URL(location);
address.searchParams.delete("done");
address.searchParams.delete("lang");
history.replaceState(null, "", address);
setTimeout(() => document.getElementById("notice")?.remove(), 6000);

const hasDraft = (node) => [...(node.querySelectorAll?.("textarea") ?? [])].some((box) => box.value);
const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Words that were begun under one version keep its serial, so that they cannot confirm the next.
  if (old.matches("form.reply") && hasDraft(old)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.matches("textarea")) updateChildren(old, fresh);
}

function updateChildren(old, fresh) {
  const spare = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((node) => {
    const at = spare.findIndex((each) => keyOf(each) === keyOf(node) && !isBlank(each) === !isBlank(node));
    return [at < 0 ? null : spare.splice(at, 1)[0], node];
  });
  const kept = spare.filter(hasDraft);
  for (const node of spare) {
    if (kept.includes(node)) markSettled(node);
    else node.remove();
  }
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    // Moving an element would take its focus and cut off an input method, so others move around the one in use.
    while (kept.includes(next) || (next && next !== match && match?.contains(document.activeElement))) {
      next = next.nextSibling;
    }
    if (match) update(match, node);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
  }
}

function isBlank(node) {
  return node.nodeType === Node.TEXT_NODE && !node.nodeValue.trim();
}

// What it asked has been settled, but somebody is still writing under it.
function markSettled(node) {
  node.classList.add("gone");
  for (const buttons of node.querySelectorAll(".buttons")) buttons.replaceChildren();
}

const answers = () => new Map([...main.querySelectorAll("[data-answer]")].map((form) => [form, form.offsetTop]));

// A button that has just appeared or moved may be under a finger that was aiming at something else.
function disableMovedButtons(before) {
  for (const [form, top] of answers()) {
    if (before.get(form) === top) continue;
    form.inert = true;
    setTimeout(() => (form.inert = false), TAP_DELAY);
  }
}

let version = "";

async function refresh() {
  const response = await fetch(address, {
    headers: { "If-None-Match": version },
    redirect: "manual",
    signal: AbortSignal.timeout(15000),
  });
  const isLoggedOut = response.type === "opaqueredirect";
  document.getElementById("logged-out").hidden = !isLoggedOut;
  if (isLoggedOut || response.status === 304) return;
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const before = answers();
  updateChildren(main, page.querySelector("main"));
  // After a new login, even a form that was left alone needs the new token.
  const token = page.querySelector("[name=csrf]")?.value;
  for (const input of token ? document.querySelectorAll("[name=csrf]") : []) input.value = token;
  disableMovedButtons(before);
  document.title = page.title;
  version = response.headers.get("ETag");
}

async function keepRefreshing() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(
      () => true,
      () => false,
    );
  }
  setTimeout(keepRefreshing, REFRESH_INTERVAL);
}

if (main.hasAttribute("data-live")) setTimeout(keepRefreshing, REFRESH_INTERVAL);

document.addEventListener("input", ({ target }) => {
  if (target.matches("textarea") && !target.value) version = "";
});

document.addEventListener("keydown", (event) => {
  const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing;
  if (sends && event.target.matches("textarea")) event.target.form?.requestSubmit();
});

// Sending one form leaves the page, which must not cost what was typed into another.
const draftKey = (box) => `draft ${box.form?.getAttribute("action")}`;
let sent = null;
document.addEventListener("submit", ({ target }) => {
  sent = target;
  if (target.matches("[action='/logout']")) sent = "all";
});
addEventListener("pagehide", () => {
  for (const box of document.querySelectorAll("form textarea")) {
    if (box.value && box.form !== sent) {
      sessionStorage.setItem(draftKey(box), JSON.stringify([box.value, box.form.elements.serial?.value]));
    } else sessionStorage.removeItem(draftKey(box));
  }
  if (sent === "all") sessionStorage.clear();
  sent = null;
});
for (const box of document.querySelectorAll("form textarea")) {
  const [text, serial] = JSON.parse(sessionStorage.getItem(draftKey(box))) ?? [];
  if (!text) continue;
  box.value = text;
  if (serial) box.form.elements.serial.value = serial;
  box.closest("details")?.setAttribute("open", "");
}
