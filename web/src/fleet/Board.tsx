import { useState } from "react";

import { invoke, messageOf, type Schemas } from "../api/client";

interface PinProps {
  board: string;
  pin: Schemas["PinView"];
  /** Writes a level, or reads if there is none. */
  act: (pin: number, value?: number) => void;
}

/** Two buttons and not a toggle: each names the level that it sets, whatever the pin was before. */
function Pin({ board, pin: { pin, mode, value }, act }: PinProps) {
  return (
    <li className="flex items-center gap-1.5">
      <span className="text-soft w-10 text-xs whitespace-nowrap tabular-nums">pin {pin}</span>
      <span className="border-line divide-line flex grow divide-x overflow-hidden rounded border *:h-7 *:-outline-offset-2">
        {[0, 1].map((level) => {
          const driving = mode === "output" && value === level;
          const lit = level === 1 ? "bg-good text-card" : "bg-soft text-card";
          return (
            <button
              key={level}
              aria-label={`Set ${board} pin ${pin} to ${level}`}
              aria-pressed={driving}
              className={`flex-1 ${driving ? `${lit} font-semibold` : "hover:bg-page"}`}
              onClick={() => {
                act(pin, level);
              }}
            >
              {level}
            </button>
          );
        })}
        <button
          aria-label={`Read ${board} pin ${pin}`}
          className="text-soft hover:bg-page w-14 text-xs"
          onClick={() => {
            act(pin);
          }}
        >
          {mode === "input" ? <span className="text-ink">was {value}</span> : "read"}
        </button>
      </span>
    </li>
  );
}

export function Board({ token, node, board }: { token: string; node: string; board: Schemas["BoardView"] }) {
  const [refusal, setRefusal] = useState<string | null>(null);
  // What is shown always comes from the node's next report, never from the click.
  const act = (pin: number, value?: number) => {
    setRefusal(null);
    const capability = value === undefined ? "gpio_read" : "gpio_write";
    invoke(token, node, { capability, args: { board: board.name, pin, value } }).catch((error: unknown) => {
      setRefusal(`Pin ${pin}: ${messageOf(error)}`);
    });
  };
  const problem = board.error ?? refusal;
  return (
    <div>
      <div className="flex justify-between gap-3">
        <h3 className="font-medium wrap-anywhere">
          {board.name} <span className="text-soft font-normal">{[board.board, board.path].filter(Boolean).join(" · ")}</span>
        </h3>
        <span className={board.status === "offline" ? "text-bad" : "text-soft"}>{board.status}</span>
      </div>
      {problem && (
        <p role="alert" className="text-bad mt-1 wrap-anywhere">
          {problem}
        </p>
      )}
      <ul className="mt-2 grid grid-cols-2 gap-x-4 gap-y-1">
        {board.pins.map((pin) => (
          <Pin key={pin.pin} board={board.name} pin={pin} act={act} />
        ))}
      </ul>
    </div>
  );
}
