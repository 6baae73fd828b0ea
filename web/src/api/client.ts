import type { components } from "./schema";

export type Schemas = components["schemas"];

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof ApiError ? error.message : "This node does not answer.";
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(path, init);
  if (!response.ok) throw new ApiError(response.status, ((await response.json()) as Schemas["ErrorBody"]).error);
  return response;
}

const bearer = (token: string) => ({ Authorization: `Bearer ${token}` });

export async function pair(code: string): Promise<string> {
  const response = await request("/pair", { method: "POST", headers: { "X-Pairing-Code": code } });
  return ((await response.json()) as Schemas["Paired"]).token;
}

export async function checkToken(token: string): Promise<string> {
  await request("/api/status", { headers: bearer(token) });
  return token;
}

export async function invoke(token: string, node: string, call: Schemas["Invocation"]): Promise<void> {
  const init = { method: "POST", headers: bearer(token), body: JSON.stringify(call) };
  const response = await request(`/api/nodes/${encodeURIComponent(node)}/invoke`, init);
  const { error } = (await response.json()) as Schemas["Invoked"];
  if (error) throw new ApiError(response.status, error);
}

export async function* watchFleet(token: string, signal: AbortSignal): AsyncGenerator<Schemas["FleetEvent"]> {
  const { body } = await request("/api/fleet/watch", { headers: bearer(token), signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.done === false; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line) as Schemas["FleetEvent"];
  }
}
