// Gets a context for a question, with nothing but fetch.
//
//   DOSSIER_KEY=$(cat data/admin.key) npx tsx examples/context.mts "how long is parental leave?"

interface Reply {
  context: string;
  tokens: number;
  manifest: string;
  passages: { n: number; document: string; score: number; flags: string[] }[];
}

const url = process.env.DOSSIER_URL ?? "http://127.0.0.1:7700";

async function getContext(query: string, budget: number): Promise<Reply> {
  const response = await fetch(`${url}/context`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.DOSSIER_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify({ query, budget }),
  });
  const body = await response.json();
  if (!response.ok) throw new Error(`${body.code}: ${body.detail}`);
  return body;
}

const reply = await getContext(process.argv[2], 500);
console.log(reply.context || "Nothing relevant."); // goes in the prompt as it is
console.log(`${reply.tokens} tokens; manifest ${reply.manifest}`); // goes in your log
