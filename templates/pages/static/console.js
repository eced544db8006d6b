// Keeps a page current and guards what is being typed. Every page also works without it.

const REFRESH_INTERVAL = 2000;
const TAP_DELAY = 1200;
const SUBMIT_TIMEOUT = 15000;
const DRAFT_LIFETIME = 7 * 24 * 3600 * 1000;
const main = document.querySelector("main");
const banner = (id) => document.getElementById(id);

// Refreshing

const hasText = (node) => [...(node.querySelectorAll?.("textarea, [type=file]") ?? [])].some((box) => box.value);
const isBlank = (node) => node.nodeType === Node.TEXT_NODE && !node.nodeValue.trim();
const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""} ${isBlank(node)}`;
const isInUse = (node) => hasText(node) || (document.activeElement.matches("textarea") && node.contains(document.activeElement));

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "inert" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.matches("textarea")) updateChildren(old, fresh);
}

function updateChildren(old, fresh) {
  const spare = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((node) => {
    const at = spare.findIndex((each) => keyOf(each) === keyOf(node));
    return [at < 0 ? null : spare.splice(at, 1)[0], node];
  });
  const kept = spare.filter(isInUse);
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

// The question has been settled, but somebody is still writing under it.
function markSettled(node) {
  node.classList.add("gone");
  for (const buttons of node.querySelectorAll("[data-actions]")) buttons.replaceChildren();
}

const answerPositions = () => new Map([...main.querySelectorAll("[data-answer]")].map((form) => [form, form.offsetTop]));

// A button that has just appeared or moved may be under a finger that was aiming at something else.
function disableMovedButtons(before) {
  for (const [form, top] of answerPositions()) {
    if (before.get(form) === top) continue;
    form.inert = true;
    setTimeout(() => (form.inert = false), TAP_DELAY);
  }
}

// Text answers the question that was shown when its box took focus. A box that is not in use follows the page.
function syncReplyBoxes() {
  for (const form of main.querySelectorAll("form[data-serial]")) {
    if (!isInUse(form)) form.elements.serial.value = form.dataset.serial;
    const isCurrent = form.elements.serial.value === form.dataset.serial;
    form.querySelector(".changed").hidden = isCurrent;
  }
}

let etag = "";
let submittedAt = 0;
const isSubmitting = () => Date.now() - submittedAt < SUBMIT_TIMEOUT;

async function refresh() {
  const response = await fetch(main.dataset.live, {
    headers: { "If-None-Match": etag },
    redirect: "manual",
    signal: AbortSignal.timeout(15000),
  });
  const isLoggedOut = response.type === "opaqueredirect";
  banner("logged-out").hidden = !isLoggedOut;
  banner("no-access").hidden = response.status !== 404;
  if (isLoggedOut || response.status === 304 || response.status === 404) return;
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (isSubmitting()) return;
  const before = answerPositions();
  updateChildren(main, page.querySelector("main"));
  restoreDrafts();
  syncReplyBoxes();
  // After a new login, even a form outside the page's main part needs the new token.
  const token = page.querySelector("[name=csrf]")?.value;
  for (const input of token ? document.querySelectorAll("[name=csrf]") : []) input.value = token;
  disableMovedButtons(before);
  document.title = page.title;
  etag = response.headers.get("ETag");
}

async function keepRefreshing() {
  if (!document.hidden && !isSubmitting()) {
    banner("offline").hidden = await refresh().then(
      () => true,
      () => isSubmitting(),
    );
  }
  setTimeout(keepRefreshing, REFRESH_INTERVAL);
}

// Drafts. One is kept until a page says that it arrived, so a failed send loses nothing.

const draftKey = (action) => `draft ${document.body.dataset.user} ${action}`;
const restored = new WeakSet();

function saveDraft(form) {
  const { text, serial, nonce } = form.elements;
  const key = draftKey(form.getAttribute("action"));
  const draft = { text: text.value, serial: serial?.value, nonce: nonce.value, at: Date.now() };
  if (text.value) localStorage.setItem(key, JSON.stringify(draft));
  else localStorage.removeItem(key);
}

function restoreDrafts() {
  for (const { form } of main.querySelectorAll("form textarea")) {
    if (restored.has(form)) continue;
    restored.add(form);
    const { text, serial, nonce } = form.elements;
    const draft = JSON.parse(localStorage.getItem(draftKey(form.getAttribute("action"))));
    if (text.value) saveDraft(form);
    else if (draft) {
      // With its old nonce, a text that did arrive after all is not taken a second time.
      [text.value, nonce.value] = [draft.text, draft.nonce];
      if (serial) serial.value = draft.serial;
      form.closest("details")?.setAttribute("open", "");
    }
  }
}

function dropDrafts(isDone) {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith("draft ") && isDone(JSON.parse(localStorage.getItem(key)))) localStorage.removeItem(key);
  }
}

// Events

document.addEventListener("input", ({ target }) => {
  if (target.matches("form textarea")) saveDraft(target.form);
});

document.addEventListener("focusout", ({ target }) => {
  if (!target.matches("textarea")) return;
  etag = ""; // a settled question that was kept only for this box can go now
  // The active element changes only after this event.
  setTimeout(syncReplyBoxes);
});

document.addEventListener("keydown", (event) => {
  const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing;
  if (sends && event.target.matches("textarea")) event.target.form?.requestSubmit();
});

document.addEventListener("submit", (event) => {
  if (event.target.matches("[method=dialog]")) return;
  // A second tap would cancel the answer to the first.
  if (isSubmitting()) return event.preventDefault();
  submittedAt = Date.now();
  event.target.setAttribute("aria-busy", "true");
  if (event.target.matches("[action='/logout']")) dropDrafts(() => true);
});

document.addEventListener("click", (event) => {
  const viewer = document.getElementById("viewer");
  const picture = event.target.closest("a.picture")?.querySelector("img");
  if (picture) {
    event.preventDefault();
    Object.assign(viewer.querySelector("img"), { src: picture.src, alt: picture.alt });
    viewer.showModal();
  } else if (viewer.contains(event.target)) viewer.close();
});

addEventListener("pageshow", () => {
  submittedAt = 0;
  for (const form of document.querySelectorAll("[aria-busy]")) form.removeAttribute("aria-busy");
});

if (main.dataset.live) setTimeout(keepRefreshing, REFRESH_INTERVAL);
if (main.dataset.address) history.replaceState(null, "", main.dataset.address + location.hash);
dropDrafts((draft) => draft.nonce === main.dataset.received || Date.now() - draft.at > DRAFT_LIFETIME);
restoreDrafts();
syncReplyBoxes();
