// Text, to and from the person's disk and clipboard.

const MAX_FILE_BYTES = 150_000;
const BINARY = /[\0-\x08\x0e-\x19]/;

function decode(bytes) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

export async function readText(file) {
  const refuse = (cause) => Promise.reject(new Error(`Cannot load ${file.name}: ${cause}`));
  const head = await file.slice(0, MAX_FILE_BYTES).arrayBuffer().catch(() => refuse("it cannot be read."));
  const text = decode(new Uint8Array(head));
  if (BINARY.test(text)) return refuse("it is not a text file.");
  if (file.size > MAX_FILE_BYTES) return refuse(`it is larger than the limit of ${MAX_FILE_BYTES.toLocaleString("en")} bytes.`);
  return text.replace(/\r\n?/g, "\n").replace(/\x1a$/, "");
}

/** A page that is not on this machine has no clipboard object. */
export async function toClipboard(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  addEventListener("copy", supply, { once: true });
  document.execCommand("copy");
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
