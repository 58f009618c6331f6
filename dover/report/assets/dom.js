// Building the page. Text only ever becomes a text node: the page's policy forbids parsing markup.

// The same as dover.text.printable: control codes, and the marks that reorder text.
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;

function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// el("p.note", "text", child): children that are empty are left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const present = children.flat().filter(Boolean);
  element.append(...present.map((child) => (typeof child === "string" ? printable(child) : child)));
  return element;
}

function button(selector, label, onclick) {
  return Object.assign(el(selector, label), { type: "button", onclick });
}

// A disclosure whose content is built when it is first opened.
function lazy(selector, summary, build) {
  const details = el(selector, el("summary", summary));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}

// What a tab keeps from page to page. A sandboxed frame, as on some CI servers, has no storage.
function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const badge = (status) => el(`span.badge.${status}`, status);
