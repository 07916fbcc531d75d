// Text from the runs only ever becomes text nodes, and drawings become images, in which nothing runs.
const $ = (selector) => document.querySelector(selector);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
};
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const unpack = (base64) => {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
};
const select = (all, chosen) => all.forEach((one) => one.setAttribute("aria-current", one === chosen));

for (const archive of document.querySelectorAll(".archive")) {
  const cells = [...archive.querySelectorAll("button")];
  for (const cell of cells) {
    cell.onclick = () => {
      select(cells, cell);
      archive.querySelectorAll("dl").forEach((rules) => (rules.hidden = rules.dataset.elite !== cell.dataset.elite));
    };
  }
  cells.reduce((best, cell) => (+cell.textContent > +best.textContent ? cell : best)).click();
}

// Steps with no fork between them stand in one column, and branches that were never tried start closed.
function drawTree(nodes) {
  const children = nodes.map(() => []);
  const roots = [];
  nodes.forEach((node, index) => (children[node.parent] ?? roots).push(index));
  const step = (index) => make("span", { className: nodes[index].fate, title: nodes[index].fate }, nodes[index].step);
  const branch = (index) => {
    const { plans, probability, fate } = nodes[index];
    const weight = make("small", {}, ` ×${plans}`, probability !== null && `, ${percent(probability)}`);
    const [head, body] = [make("summary", {}, step(index), weight), make("div")];
    while (children[index].length === 1) body.append(make("p", {}, step((index = children[index][0]))));
    body.append(...children[index].map(branch));
    return make("details", { open: fate === "taken" || fate === "undone" }, head, body);
  };
  return make("div", { className: "tree" }, ...roots.map(branch));
}

function drawGoal({ text, met }) {
  return make("div", {}, make("span", { className: met ? "taken" : "failed" }, `${met ? "met" : "missed"}: ${text}`));
}

function drawEvent(event) {
  const line = (className, text) => make("div", {}, make("span", { className }, text));
  const fold = (title, ...parts) => make("details", {}, make("summary", {}, title), ...parts);
  const weighed = (children, isChosen) => {
    const row = (child, index) => {
      const name = make("span", { className: `action ${isChosen(index) ? "taken" : "untried"}` }, child.action);
      return make("div", {}, make("meter", { value: child.probability }), name, make("small", {}, ` ${percent(child.probability)}`));
    };
    return make("div", {}, ...children.map(row));
  };
  switch (event.event) {
    case "asked": {
      const answers = event.answers.map((answer) => `${answer.logprob.toFixed(2)}\t${answer.text}`).join("\n");
      const title = `Prompt “${event.phase}”: ${event.tokens.billed} tokens billed, ${event.tokens.computed} computed`;
      return fold(title, make("pre", {}, event.prompt), make("pre", {}, answers));
    }
    case "decided": return weighed(event.children, (index) => index === event.chosen);
    case "outcomes": return weighed(event.outcomes, (index) => event.chosen.includes(index));
    case "step": {
      const fate = event.error !== null ? "failed" : event.undo ? "undone" : "taken";
      const action = make("b", { className: `action ${fate}` }, event.undo && "undo ", event.action);
      const seen = event.observation && make("div", {}, make("small", {}, `Sees: ${event.observation}`));
      return make("div", {}, seen, action, event.error && ` ${event.error}`);
    }
    case "sampled": return line("", `Sampled ${event.plans.length} plans`);
    case "corrected": return line("undone", event.back ? `Backtracks (steps to undo: ${event.back})` : "Decides again");
    case "not_undone": return line("undone", `${event.action} could not be undone`);
    case "stalled": return line("failed", event.clock === null ? "Stalled" : `Stalled at frame ${event.clock}`);
    case "switched": return line("undone", `Switches from policy ${event.from} to ${event.to}`);
    case "matched": return line("", `Reply matched in pass ${event.pass}`);
    case "answered": return line("taken", `Answers: ${event.answer}`);
    case "ended": return line("", `Ends: ${event.ending?.replaceAll("_", " ") ?? "error"}`);
    case "guessed": return line("failed", `Does not act on the guess: ${event.program}`);
    case "concluded": {
      const verdict = ({ text, status, reason }) => `${status.replace("_", " ")}: ${text}${reason ? ` (${reason})` : ""}`;
      return make("div", {}, ...event.outcomes.map((outcome) => line(outcome.status === "met" ? "taken" : "failed", verdict(outcome))));
    }
    default: return line("", event.note);
  }
}

const chunks = document.querySelectorAll('script[type="text/plain"]');
const index = await unpack($("#episodes").dataset.index);
const episodes = index.flatMap((summaries, chunk) => summaries.map((summary, place) => ({ ...summary, chunk, place })));
const { row, kind, text } = $("#filter").elements;
const label = (episode) => row.options[episode.row + 1].text;
const facts = (episode) => `${label(episode)} · ${episode.kinds.join(" · ")} · score ${episode.score.toFixed(2)}`;
let wanted;

async function show(episode) {
  wanted = episode;
  const { error, mistake, goals, events, trees, route } = (await unpack(chunks[episode.chunk].textContent))[episode.place];
  if (wanted !== episode) return;
  const key = ["taken", "failed", "undone"].map((fate) => make("small", { className: fate }, fate));
  const about = `${facts(episode)} · ${episode.steps} steps · ${episode.billed} tokens billed`;
  $("#episode").replaceChildren(make("div", {},
    make("h3", {}, episode.task),
    make("small", {}, `${episode.id}, repeat ${episode.repeat} · ${about}`),
    error && make("pre", { className: "failed" }, error),
    mistake && make("p", { className: "failed" }, `Wrong, as ${mistake}.`),
    goals.length > 0 && make("div", { className: "goals" }, make("h4", {}, "Goals"), ...goals.map(drawGoal)),
    route && make("p", {}, make("img", { alt: "The route", src: `data:image/svg+xml,${encodeURIComponent(route)}` })),
    ...trees.flatMap((nodes) => [make("h4", {}, "Action tree ", ...key.map((one) => one.cloneNode(true))), drawTree(nodes)]),
    make("h4", {}, "What happened"),
    make("div", { className: "events" }, ...events.map(drawEvent)),
  ));
}

// The list grows as it is scrolled, so that its length costs nothing.
let matching = [];
function extend() {
  const list = $("#list");
  for (const episode of matching.slice(list.children.length, list.children.length + 100)) {
    const button = make("button", {}, episode.id, episode.repeat > 0 && `, repeat ${episode.repeat}`, make("small", {}, facts(episode)));
    button.onclick = () => (select([...list.children], button), show(episode));
    list.append(button);
  }
}

function filter() {
  const words = text.value.toLowerCase();
  matching = episodes.filter((episode) =>
    (row.value === "" || episode.row === +row.value) &&
    (kind.value === "" || episode.kinds.includes(kind.value)) &&
    `${episode.id} ${episode.task}`.toLowerCase().includes(words));
  $("#count").textContent = `${matching.length} of ${episodes.length} episodes`;
  $("#list").replaceChildren();
  $("#episode").replaceChildren();
  wanted = undefined;
  extend();
  $("#list").firstChild?.click();
}

kind.append(...[...new Set(episodes.flatMap((episode) => episode.kinds))].sort().map((name) => make("option", {}, name)));
$("#filter").oninput = filter;
$("#filter").onsubmit = () => false;
$("#list").onscroll = ({ target }) => target.scrollTop + 2 * target.clientHeight > target.scrollHeight && extend();
filter();
