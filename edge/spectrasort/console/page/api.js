// Talking to the service.

const PATIENCE_MS = 5000;

export class Refusal extends Error {
  constructor(code, detail = "") {
    super(detail);
    this.code = code;
  }
}

async function request(path, { headers, ...options } = {}) {
  const { token } = localStorage, signedIn = token ? { Authorization: `Bearer ${token}` } : {};
  let response, content;
  try {
    response = await fetch(`api/${path}`, { ...options, headers: { ...signedIn, ...headers } });
    content = await response.blob();
    if (!response.ok) content = JSON.parse(await content.text());
  } catch {
    throw new Refusal("offline");
  }
  // A reading that set out before signing in must not undo it.
  if (response.status === 401 && localStorage.token === token) localStorage.removeItem("token");
  if (!response.ok) throw new Refusal(content.code, content.error);
  return content;
}

const json = async (path, options) => JSON.parse(await (await request(path, options)).text());

export function read(command) {
  const patience = new AbortController();
  setTimeout(() => patience.abort(), PATIENCE_MS);
  return json(command, { signal: patience.signal });
}

export const change = (command, values = {}) =>
  json(command, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(values) });

export async function signIn(password) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(`:${password}`));
  localStorage.token = (await json("token", { headers: { Authorization: `Basic ${btoa(bytes)}` } })).token;
}

export async function download(path, name) {
  const href = URL.createObjectURL(await request(path));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
