import { useEffect, useState } from "react";

import { ApiError, messageOf, watchFleet, type Schemas } from "../api/client";
import { setToken } from "../token";

/** The node sends the fleet every two seconds, so this much silence is a dead connection. */
const SILENCE_MS = 6000;
const RECONNECT_MS = 1000;

export interface Fleet {
  nodes: Schemas["NodeView"][];
  reports: ReadonlyMap<string, Schemas["NodeReport"] | null | undefined>;
  /** Why what is shown is no longer live. */
  cutOff?: string;
}

function cutOff(fleet: Fleet, why: string): Fleet {
  return { nodes: fleet.nodes, reports: new Map(), cutOff: why };
}

function withEvent(fleet: Fleet, event: Schemas["FleetEvent"]): Fleet {
  switch (event.type) {
    case "fleet":
      return { nodes: event.nodes, reports: fleet.reports };
    case "node":
      return { ...fleet, reports: new Map(fleet.reports).set(event.name, event.report) };
    case "error":
      return cutOff(fleet, event.error);
  }
}

/** Follows one connection until it ends or falls silent. */
async function follow(token: string, leaving: AbortSignal, onEvent: (event: Schemas["FleetEvent"]) => void) {
  const silence = new AbortController();
  const wait = () =>
    setTimeout(() => {
      silence.abort();
    }, SILENCE_MS);
  let timer = wait();
  try {
    for await (const event of watchFleet(token, AbortSignal.any([leaving, silence.signal]))) {
      clearTimeout(timer);
      timer = wait();
      onEvent(event);
    }
  } finally {
    clearTimeout(timer);
  }
}

export function useFleet(token: string): Fleet {
  const [fleet, setFleet] = useState<Fleet>({ nodes: [], reports: new Map() });
  useEffect(() => {
    const leaving = new AbortController();
    const left = () => leaving.signal.aborted;
    const keepFollowing = async () => {
      while (!left()) {
        const error = await follow(token, leaving.signal, (event) => {
          setFleet((fleet) => withEvent(fleet, event));
        }).catch((error: unknown) => error);
        if (left()) return;
        if (error instanceof ApiError && error.status === 401) setToken(null);
        setFleet((fleet) => cutOff(fleet, fleet.cutOff ?? messageOf(error)));
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    };
    void keepFollowing();
    return () => {
      leaving.abort();
    };
  }, [token]);
  return fleet;
}
