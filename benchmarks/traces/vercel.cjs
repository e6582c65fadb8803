// One turn of the agent in the Vercel AI SDK. Reads the turn as JSON, and prints the history.
const { openai } = require("@ai-sdk/openai");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-proto");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");
const { generateText, stepCountIs, streamText } = require("ai");
const { z } = require("zod");

const turn = JSON.parse(require("fs").readFileSync(0, "utf8"));
const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
const provider = new NodeTracerProvider({ spanProcessors });
provider.register();

const get_weather = {
  description: "Tell the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => `It is sunny in ${city}.`,
};
const find_order = {
  description: "Look up an order by its number.",
  inputSchema: z.object({ number: z.number(), with_items: z.boolean() }),
  execute: ({ number }) => `Order ${number} is paid.`,
};
const ask_billing = {
  description: "Put a question to the billing team.",
  inputSchema: z.object({ question: z.string() }),
  execute: async ({ question }) => {
    await ask(turn.billing_system, { find_order }, question);
    return "It was charged once.";
  },
};

async function ask(system, tools, prompt, history = []) {
  const messages = [...history, { role: "user", content: prompt }];
  const run = turn.scenario === "streamed" ? streamText : generateText;
  const result = await run({
    model: openai.chat(turn.model),
    system,
    tools,
    messages,
    temperature: 0.2,
    stopWhen: stepCountIs(5),
    experimental_telemetry: { isEnabled: true },
  });
  await result.consumeStream?.();
  return [...messages, ...(await result.response).messages];
}

function handle() {
  if (turn.scenario !== "sub_agent") {
    return ask(turn.system, { get_weather, find_order }, turn.prompt, turn.history);
  }
  return provider.getTracer("shop").startActiveSpan("handle", async (span) => {
    await ask(turn.title_system, undefined, `The conversation so far: ${turn.prompt}`);
    const history = await ask(turn.system, { get_weather, find_order, ask_billing }, turn.prompt);
    span.end();
    return history;
  });
}

handle()
  .then((history) => console.log(JSON.stringify(history)))
  .finally(() => provider.shutdown());
