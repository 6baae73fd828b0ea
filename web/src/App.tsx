import { FleetPage } from "./fleet/FleetPage";
import { SignIn } from "./SignIn";
import { setToken, useToken } from "./token";

export function App() {
  const token = useToken();
  return (
    <>
      <header className="border-line bg-card border-b">
        <div className="mx-auto flex h-12 max-w-7xl items-center gap-2 px-4">
          <img src="/icon.svg" alt="" className="size-5" />
          <span className="grow font-semibold">Construct</span>
          {token && (
            <button
              className="text-soft hover:text-ink"
              onClick={() => {
                setToken(null);
              }}
            >
              Sign out
            </button>
          )}
        </div>
      </header>
      <main className="mx-auto max-w-7xl px-4 py-6">{token ? <FleetPage key={token} token={token} /> : <SignIn />}</main>
    </>
  );
}
