// Writes the dashboard's API types from the OpenAPI document of the debug build.
import { writeFileSync } from "node:fs";

import { API_TYPES, startCluster } from "../tests/cluster.js";

const cluster = await startCluster();
try {
  writeFileSync(API_TYPES, await cluster.apiTypes());
} finally {
  await cluster.stop();
}
