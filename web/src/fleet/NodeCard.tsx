import type { Schemas } from "../api/client";
import { Actors } from "./Actors";
import { Board } from "./Board";

interface Props {
  token: string;
  node: Schemas["NodeView"];
  report: Schemas["NodeReport"] | null | undefined;
  live: boolean;
}

export function NodeCard({ token, node, report, live }: Props) {
  const status = live ? node.status : "unknown";
  const colour = { up: "text-good", down: "text-bad", unknown: "text-soft" }[status];
  const distance = node.this ? "this node" : live && node.latency_ms != null && `${node.latency_ms} ms`;
  const facts = [node.leader && live ? "leading server" : node.role, node.addresses[0], distance];
  return (
    <section aria-label={node.name} className="border-line bg-card divide-line divide-y rounded-lg border *:px-4 *:py-3">
      <div>
        <div className="flex items-baseline justify-between gap-3">
          <h2 className="text-base font-semibold wrap-anywhere">{node.name}</h2>
          <span className={`${colour} font-medium whitespace-nowrap`}>
            <span aria-hidden>● </span>
            <span>{status}</span>
          </span>
        </div>
        <p className="text-soft">{facts.filter(Boolean).join(" · ")}</p>
        {node.labels.length > 0 && <p className="text-soft wrap-anywhere">Labels: {node.labels.join(", ")}</p>}
      </div>
      {report?.boards.map((board) => <Board key={board.name} token={token} node={node.name} board={board} />)}
      {report && <Actors supervisors={report.supervisors} />}
      {status === "down" && <p className="text-soft">Its pins and actors will show here when it is back.</p>}
    </section>
  );
}
