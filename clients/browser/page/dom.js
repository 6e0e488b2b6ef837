// Building elements, and refreshing them in place. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

// Controls, line separators, and the marks that reverse text.
const UNSEEN = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
/** @type {Record<string, string>} */
const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/**
 * Spells out the characters that would hide or rearrange text, as the command line does.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return ESCAPES[character] ??
      (code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`);
  });
}

/** @param {Child[]} children */
function toNodes(children) {
  return children.flatMap((child) =>
    !child ? [] : [typeof child === "string" ? new Text(visible(child)) : child]);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | false | undefined>} [attributes]
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "string") element.setAttribute(name, value);
  }
  element.append(...toNodes(children));
  return element;
}

/**
 * Siblings are matched by their data-key, or else by kind and order.
 * @param {Iterable<Node>} nodes
 */
function byIdentity(nodes) {
  /** @type {Map<string, Node>} */
  const found = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const node of nodes) {
    const kind = `${node.nodeName} ${(node instanceof HTMLElement && node.dataset.key) || ""}`;
    const count = counts.get(kind) ?? 0;
    counts.set(kind, count + 1);
    found.set(`${count} ${kind}`, node);
  }
  return found;
}

/** @param {Node} node @param {Node} fresh */
function imitate(node, fresh) {
  if (node instanceof Element && fresh instanceof Element) {
    for (const name of node.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    patch(node, ...fresh.childNodes);
  } else if (node.nodeValue !== fresh.nodeValue) {
    node.nodeValue = fresh.nodeValue;
  }
  return node;
}

/**
 * Makes these the children of `parent`. Moving a node would cost it the focus and the selection,
 * so the others move around one that has either.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  const inUse = [document.activeElement, getSelection()?.anchorNode ?? null];
  let next = parent.firstChild;
  for (const node of wanted) {
    const stays = node === next ||
      (node.parentNode === parent && inUse.some((used) => node.contains(used)) &&
        next !== null && next.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING);
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Makes the content of `parent` look like `children`, changing only what differs, so that focus,
 * selection and scrolling survive. The children are a pattern: listeners on them may be lost.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const present = byIdentity(parent.childNodes);
  arrange(parent, [...byIdentity(toNodes(children))].map(([identity, fresh]) => {
    const node = present.get(identity);
    return node ? imitate(node, fresh) : fresh;
  }));
}
