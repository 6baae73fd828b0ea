import { useActionState } from "react";

import { checkToken, messageOf, pair } from "./api/client";
import { setToken } from "./token";

async function signIn(_: string | null, form: FormData): Promise<string | null> {
  const secret = (form.get("secret") as string).replace(/\s/g, "");
  if (!/^[!-~]+$/.test(secret)) return "That is neither a code nor a token.";
  try {
    setToken(await (/^\d{6}$/.test(secret) ? pair(secret) : checkToken(secret)));
    return null;
  } catch (error) {
    return messageOf(error);
  }
}

export function SignIn() {
  const [error, action, pending] = useActionState(signIn, null);
  return (
    <form action={action} className="border-line bg-card mx-auto mt-12 grid max-w-sm gap-3 rounded-lg border p-6">
      <h1 className="text-lg font-semibold">Sign in</h1>
      <p className="text-soft">
        On this node, run <code className="text-ink">construct pair</code> and enter the six digits that it prints.
      </p>
      <label className="grid gap-1">
        Code or token
        <input name="secret" required autoComplete="off" className="border-line rounded border px-3 py-2 font-mono" />
      </label>
      {error && (
        <p role="alert" className="text-bad">
          {error}
        </p>
      )}
      <button disabled={pending} className="bg-good text-card rounded px-3 py-2 font-medium disabled:opacity-60">
        Sign in
      </button>
    </form>
  );
}
