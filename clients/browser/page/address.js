// What the page shows, as kept in its address: #/?match=TEXT and #/channels/NAME/TAB?filter=ETCL.

/**
 * @typedef {object} Address
 * @property {string} channel empty for the overview
 * @property {string} tab
 * @property {URLSearchParams} query
 */

/** @returns {Address} */
export function currentAddress() {
  const [, name = "", tab = "", query = ""] =
    /^#\/(?:channels\/([^/?]+)\/?([^/?]*))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a mistyped escape without throwing.
  const channel = new URLSearchParams(`name=${name}`).get("name") ?? "";
  return { channel, tab, query: new URLSearchParams(query) };
}

/** @param {string} channel @param {string} [tab] @param {URLSearchParams} [query] */
export function channelLink(channel, tab = "", query = new URLSearchParams()) {
  return `#/channels/${encodeURIComponent(channel)}${tab && `/${tab}`}${queryText(query)}`;
}

/** @param {URLSearchParams} query */
export function queryText(query) {
  const text = new URLSearchParams([...query].filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/**
 * The current address with one parameter changed, or left out if `value` is empty.
 * @param {string} name
 * @param {string} value
 */
export function linkWith(name, value) {
  return linkWithAll({ [name]: value });
}

/** The same for several. @param {Record<string, string>} changes */
export function linkWithAll(changes) {
  const { channel, tab, query } = currentAddress();
  for (const [name, value] of Object.entries(changes)) query.set(name, value);
  return channel ? channelLink(channel, tab, query) : `#/${queryText(query)}`;
}
