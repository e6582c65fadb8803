// Loaded before promptfoo, which posts one event to its maker even with telemetry off.
const fetchAnywhere = globalThis.fetch;

globalThis.fetch = async (resource, options) => {
  const url = new URL(resource.url ?? resource);
  if (url.hostname !== "127.0.0.1" || process.env.BENCHMARK_OFFLINE) {
    throw new Error(`The benchmark sends nothing to ${url.host}.`);
  }
  return fetchAnywhere(resource, options);
};
