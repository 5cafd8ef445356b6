// Talking to the server. The token comes from the link's fragment, which a browser never sends by itself.

import { html } from "./dom.js";

/** The server refused a request, or could not be reached, in which case `status` is 0. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may work a little later. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** Take the token out of the address bar, which a projector would show. This tab still has it after a reload. */
export function hideToken() {
  if (!location.hash) return;
  sessionStorage.setItem(location.pathname, location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

/**
 * @param {string} path below /api
 * @param {object} [body] makes it a POST. It is sent as JSON, unless it is a file's contents
 * @param {AbortSignal} [signal]
 */
async function request(path, body, signal) {
  const headers = new Headers();
  const token = location.hash.slice(1) || (sessionStorage.getItem(location.pathname) ?? "");
  if (/^[\w.~-]+$/.test(token)) headers.set("Authorization", `Bearer ${token}`);
  const isFile = body instanceof Blob;
  if (body && !isFile) headers.set("Content-Type", "application/json");
  let response;
  try {
    const method = body ? "POST" : "GET";
    const keepalive = Boolean(body) && !isFile; // so that it is sent even as the page closes
    const contents = isFile ? body : JSON.stringify(body);
    response = await fetch(`/api${path}`, { method, headers, body: contents, signal, keepalive });
  } catch {
    throw new Refusal("The server cannot be reached.", 0);
  }
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(answer.error ?? `The server answered with status ${response.status}.`, response.status);
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(path, signal) {
  return readJson(await request(path, undefined, signal));
}

/**
 * @param {string} path
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function post(path, body = {}) {
  return readJson(await request(path, body));
}

/** @param {Response} response */
function readJson(response) {
  return response.json().catch(() => Promise.reject(new Refusal("The server's answer was cut short.", 0)));
}

/**
 * Save what the server sends as a file, under the name that the server gives it.
 * @param {string} path
 */
export async function download(path) {
  const response = await request(path);
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1] ?? "";
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * @param {string} id
 * @param {string} token
 * @param {string} address the server's
 */
export function tableLink(id, token, address = location.origin) {
  return `${address}/t/${encodeURIComponent(id)}#${token}`;
}

/**
 * Whether an address works on this computer alone.
 * @param {string} address
 */
export function isLocal(address) {
  return /^(localhost|127\..*|\[::1\])$/.test(new URL(address).hostname);
}
