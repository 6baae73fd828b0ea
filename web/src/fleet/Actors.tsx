import type { Schemas } from "../api/client";

function Actor({ actor }: { actor: Schemas["ActorReport"] }) {
  const troubled = actor.state !== "running" && actor.last_error != null;
  const facts = [
    actor.state,
    actor.restarts > 0 && `${actor.restarts} ${actor.restarts === 1 ? "restart" : "restarts"}`,
    actor.mailbox > 0 && `${actor.mailbox} waiting`,
  ];
  return (
    <li className="flex justify-between gap-3" title={actor.last_error ?? undefined}>
      <span className="truncate">{actor.name.replaceAll("`", "")}</span>
      <span className={`${troubled ? "text-bad" : "text-soft"} whitespace-nowrap`}>{facts.filter(Boolean).join(", ")}</span>
    </li>
  );
}

export function Actors({ supervisors }: { supervisors: Schemas["GroupReport"][] }) {
  return (
    <div>
      <h3 className="mb-1 font-medium">Actors</h3>
      <ul className="grid grid-cols-1 gap-0.5">
        {supervisors.map(({ name, count, actors }) => (
          <li key={name}>
            <div className="text-soft flex justify-between">
              <span>{name}</span>
              <span>{count === 0 ? "none" : count}</span>
            </div>
            <ul className="border-line ml-1 max-h-48 overflow-y-auto border-l pl-3">
              {actors.map((actor) => (
                <Actor key={actor.name} actor={actor} />
              ))}
              {count > actors.length && <li className="text-soft">and {count - actors.length} more</li>}
            </ul>
          </li>
        ))}
      </ul>
    </div>
  );
}
