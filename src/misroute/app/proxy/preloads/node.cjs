// Has Node's fetch, http and https connect through misroute. If that is gone, they fail.
"use strict";

const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const tls = require("node:tls");

const proxy = new URL(process.env.HTTPS_PROXY || "http://127.0.0.1:1");
const exempt = (process.env.NO_PROXY || "").split(",").map((entry) => entry.trim()).filter(Boolean);
const request = http.request;

function isDirect(host, port) {
  if (host === proxy.hostname && String(port) === proxy.port) return true;
  return exempt.some((entry) => {
    const name = entry.replace(/^\*?\./, "");
    return entry === "*" || entry === `${host}:${port}` || host === name || host.endsWith(`.${name}`);
  });
}

// Calls back with a socket to the host, which speaks TLS if there are options for that.
function connect(host, port, tlsOptions, callback) {
  function secure(socket) {
    if (!tlsOptions) return callback(null, socket);
    const servername = tlsOptions.servername || (net.isIP(host) ? undefined : host);
    const secured = tls.connect({ ...tlsOptions, path: undefined, host, servername, socket });
    secured.once("error", callback);
    secured.once("secureConnect", () => callback(null, secured.off("error", callback)));
  }

  if (isDirect(host, port)) {
    const socket = net.connect({ host, port, noDelay: true }).once("error", callback);
    socket.once("connect", () => secure(socket.off("error", callback)));
    return;
  }
  const path = net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
  const createConnection = () => net.connect({ host: proxy.hostname, port: proxy.port, noDelay: true });
  request({ method: "CONNECT", path, headers: { host: path }, createConnection })
    .once("connect", (response, socket) => secure(socket))
    .once("error", callback)
    .end();
}

for (const { Agent } of [http, https]) {
  const direct = Agent.prototype.createConnection;
  Agent.prototype.createConnection = function (options, callback) {
    const host = options.host || "localhost";
    const isOwn = options.socketPath || options.socket || this.options?.proxyEnv;
    if (isOwn || typeof callback !== "function" || isDirect(host, options.port)) {
      return direct.apply(this, arguments);
    }
    connect(host, options.port, Agent === https.Agent ? options : null, callback);
  };
}

// Later versions follow NODE_USE_ENV_PROXY themselves.
if (globalThis.Response && !process.allowedNodeEnvironmentFlags.has("--use-env-proxy")) {
  new Response(); // loads fetch, which then sets up its dispatcher
  const key = Symbol.for("undici.globalDispatcher.1");
  globalThis[key] = new globalThis[key].constructor({
    connect({ hostname, port, protocol, servername }, callback) {
      const host = hostname.replace(/^\[|\]$/g, "");
      if (protocol === "https:") connect(host, port || 443, { servername }, callback);
      else connect(host, port || 80, null, callback);
    },
  });
}
