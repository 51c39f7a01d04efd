// A small knowledge-base service. It ranks paragraphs by the words that they share with the query.
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { parseArgs } from "node:util";

const text = { type: "string" };
const { values: flags } = parseArgs({ options: { config: text, corpus: text, port: text } });
const config = JSON.parse(readFileSync(flags.config, "utf8"));

function wordsOf(sentence) {
  const words = sentence.toLowerCase().match(/\w+/g) ?? [];
  return new Set(words.filter((word) => word.length >= config.shortestWord));
}

// Each folder of the corpus is a scope, and each paragraph below a page's title is a passage.
const passages = [];
for (const scope of readdirSync(flags.corpus).sort()) {
  for (const page of readdirSync(join(flags.corpus, scope)).sort()) {
    const [, ...paragraphs] = readFileSync(join(flags.corpus, scope, page), "utf8").trim().split(/\s*\n\s*\n/);
    const docId = `${scope}/${page}`;
    paragraphs.forEach((content, number) => passages.push({ scope, docId, evidenceKey: `${docId}#${number + 1}`, content }));
  }
}

function lookup({ query, kbScope = null }) {
  const asked = [...wordsOf(query)];
  const blocks = [];
  for (const { scope, ...passage } of passages) {
    const words = wordsOf(passage.content);
    const score = asked.filter((word) => words.has(word)).length;
    if (score > 0 && (!kbScope || scope === kbScope)) {
      blocks.push({ ...passage, score, scoreLabel: score > 1 ? "high" : "low" });
    }
  }
  blocks.sort((one, other) => other.score - one.score);
  return { found: blocks.length > 0, kbScope, blocks: blocks.slice(0, config.topK) };
}

createServer(async (request, response) => {
  response.setHeader("Content-Type", "application/json");
  try {
    const reply = request.url === "/health" ? { ready: true } : lookup(await json(request));
    response.end(JSON.stringify(reply));
  } catch (error) {
    response.writeHead(400).end(JSON.stringify({ error: error.message }));
  }
}).listen(flags.port, "127.0.0.1");
