// Asking the server. A failure is an Error whose message can be shown as it is.

const UNREACHABLE = "The server does not answer. Check that MoS Search is still running.";

export function queryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== "")));
  return text && `?${text}`;
}

async function request(path, { method = "GET", parameters = {}, json, body, signal } = {}) {
  const content = json ? { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(`/api/${path}${queryString(parameters)}`, { method, signal, ...content }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  if (response.status === 401) location.reload(); // the login has ended, and this address now asks for one
  const { problem } = await response.json().catch(() => ({}));
  throw new Error(problem ?? `The server failed with error ${response.status}. Its terminal says why.`);
}

export const ask = async (path, options) => (await request(path, options)).json();
export const askFile = async (path, options) => (await request(path, options)).blob();
export const cropAddress = (found) => `/api/appearances/${found.appearance}/crop`;

/** For requests of which only the latest matters: each call aborts the signal of the call before. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
