import { NodeCard } from "./NodeCard";
import { useFleet, type Fleet } from "./useFleet";

function summary({ nodes, cutOff }: Fleet): string {
  const down = nodes.filter((node) => node.status === "down").map((node) => node.name);
  if (cutOff) return "Reconnecting…";
  if (nodes.length === 0) return "Connecting…";
  if (nodes.length === 1) return "This node is on its own. To add another, run: construct node invite";
  if (down.length === 0) return `All ${nodes.length} nodes are up.`;
  return `${down.length} of ${nodes.length} nodes ${down.length === 1 ? "is" : "are"} down: ${down.join(", ")}.`;
}

export function FleetPage({ token }: { token: string }) {
  const fleet = useFleet(token);
  return (
    <>
      <h1 className="text-xl font-semibold">Fleet</h1>
      <p role="status" className="text-soft mt-1">
        {summary(fleet)}
      </p>
      {fleet.cutOff && (
        <p role="alert" className="border-bad text-bad mt-4 rounded-lg border px-4 py-3">
          Not live. {fleet.cutOff}
        </p>
      )}
      <div className="mt-5 grid grid-cols-[repeat(auto-fill,minmax(min(22rem,100%),1fr))] items-start gap-4">
        {fleet.nodes.map((node) => (
          <NodeCard key={node.key} token={token} node={node} report={fleet.reports.get(node.name)} live={!fleet.cutOff} />
        ))}
      </div>
    </>
  );
}
