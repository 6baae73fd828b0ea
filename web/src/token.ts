import { useSyncExternalStore } from "react";

const KEY = "construct.token";
const listeners = new Set<() => void>();

/** `null` signs out. */
export function setToken(token: string | null): void {
  if (token === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, token);
  listeners.forEach((listener) => {
    listener();
  });
}

/** Takes the token from a link's `#token=`, and keeps it out of the address bar and the history. */
function adoptLinkedToken(): void {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!linked) return;
  history.replaceState(null, "", location.pathname);
  setToken(linked);
}

adoptLinkedToken();
addEventListener("hashchange", adoptLinkedToken);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useToken(): string | null {
  return useSyncExternalStore(subscribe, () => localStorage.getItem(KEY));
}
