// SPDX-License-Identifier: GPL-2.0-or-later
// Ties the report together. All state lives in the URL's fragment, and the page is drawn from it.
/* global Flame, Functions, Profile, Strip, Table, ThreadPicker, amount, byId, definitions,
   describeWeight, element, matcher, percent, weightText */
"use strict";
(() => {
  const TABS = ["flame", "inverted", "functions", "details"];
  const data = JSON.parse(byId("data").textContent);
  const profile = new Profile(data);
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  let state = new URLSearchParams(location.hash.slice(1));
  const applied = { selection: null, query: null };

  const text = (key) => state.get(key) ?? "";
  const numbers = (key) => (text(key).match(/\d+/g) ?? []).map(Number);
  const tab = () => (TABS.includes(text("tab")) ? text("tab") : TABS[0]);
  const viewNamed = (name) => data.views.find((view) => view.name === name);
  const isFlame = () => tab() === "flame" || tab() === "inverted";
  const isDark = () => (state.has("theme") ? text("theme") === "dark" : prefersDark.matches);

  // A step is one that the browser's Back button undoes.
  function update(changes, isStep = true) {
    const before = String(state);
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === "") state.delete(key);
      else state.set(key, Array.isArray(value) ? value.join(".") : value);
    }
    try {
      if (String(state) !== before)
        history[isStep ? "pushState" : "replaceState"](null, "", `#${state}`);
    } catch {
      // A sandboxed frame has no history, and the page works without it.
    }
    render();
  }

  const choose = (frame) => update({ tab: "functions", function: frame.id });
  const flame = new Flame(profile, (path) => update({ [tab()]: path.join(".") }), choose);
  const strip = new Strip(profile, (time) => update({ time }));
  const picker = new ThreadPicker(profile, (threads) => update({ threads }));
  const functions = new Functions(profile, {
    onChoose: choose,
    onSort: (sort) => update({ sort }, false),
    onFind: ({ name }) => update({ tab: "flame", flame: null, search: name }),
  });

  function applyState() {
    const selection =
      ["view", "threads", "time"].map((key) => state.get(key)).join("&") + state.has("threads");
    if (selection !== applied.selection) {
      const [first, end] = numbers("time");
      profile.select(
        viewNamed(text("view")) ?? viewNamed(data.view),
        state.has("threads") ? new Set(numbers("threads")) : null,
        first < end && end <= data.buckets ? [first, end] : null,
      );
    }
    const query = text("search");
    if (query !== applied.query) profile.search(query ? matcher(query, profile.frames) : null);
    Object.assign(applied, { selection, query });
  }

  function showSummary() {
    const { view, whole, before, range, threads, hasBase } = profile;
    const parts = [
      hasBase ? describeWeight(view, whole, before.total[0]) : weightText(view, whole),
    ];
    if (range) parts.push(`from ${strip.timeOf(range[0])} to ${strip.timeOf(range[1])}`);
    else if (data.duration && !hasBase) parts.push(`in ${amount("nanoseconds", data.duration)}`);
    if (threads) parts.push("in the chosen threads");
    const subject = `${data.title && ` of ${data.title}`}${hasBase ? ", against its base" : ""}`;
    byId("title").textContent = byId("title").title = `${view.title} profile${subject}`;
    byId("summary").textContent = parts.join(" ");
  }

  function showMatched() {
    const { view, whole, now, before, hasBase } = profile;
    byId("matched").textContent = "";
    if (!profile.matches) return;
    const weight = profile.matchedWeight(now);
    const cost = hasBase
      ? describeWeight(view, weight, profile.matchedWeight(before))
      : `${percent(weight, whole)} (${weightText(view, weight)})`;
    byId("matched").textContent = `Matched: ${cost}`;
  }

  function showControls() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    for (const button of byId("tabs").children) {
      button.setAttribute("aria-selected", button.dataset.tab === tab());
    }
    for (const button of byId("views").children) {
      button.setAttribute("aria-pressed", button.value === profile.view.name);
    }
    if (byId("search").value !== text("search")) byId("search").value = text("search");
    byId("merge").checked = state.has("merge");
    byId("flame-pane").hidden = !isFlame();
    byId("functions-pane").hidden = tab() !== "functions";
    byId("details-pane").hidden = tab() !== "details";
  }

  // These are about the whole capture, whatever is selected, so they are made once.
  function showDetails() {
    const pane = byId("details-pane");
    if (pane.children.length) return;
    const add = (title, ...content) => pane.append(element("h2", {}, title), ...content);
    const facts = Object.values(data.facts).map((fact) => [
      fact.title,
      amount(fact.unit, fact.value),
    ]);
    const notes = data.notes.map((note) => element("p", { className: "note" }, note));
    add("Health", ...(notes.length ? notes : ["The input reports no losses."]));
    if (facts.length) add("Facts", definitions(facts));
    for (const { title, columns, rows } of Object.values(data.tables)) {
      if (!rows.length) continue;
      const table = new Table(columns);
      table.limit = 15;
      table.show(rows);
      add(title, table.element);
    }
  }

  function render() {
    applyState();
    showControls();
    showSummary();
    showMatched();
    strip.show();
    picker.show();
    if (isFlame())
      flame.show(profile.root(tab() === "inverted", state.has("merge")), numbers(tab()));
    else flame.hover(null);
    if (tab() === "functions") functions.show(numbers("function")[0], text("sort"));
    if (tab() === "details") showDetails();
  }

  const switchTheme = () => update({ theme: isDark() ? "light" : "dark" }, false);

  function nextView() {
    const next = data.views[(data.views.indexOf(profile.view) + 1) % data.views.length];
    update({ view: next.name });
  }

  function escape() {
    const key = ["search", tab(), "time"].find((candidate) => state.has(candidate));
    flame.hover(null);
    if (byId("picker").open) byId("picker").open = false;
    else if (key) update({ [key]: null });
    if (document.activeElement.matches("input")) document.activeElement.blur();
  }

  function findByName() {
    byId("search").focus();
    byId("search").select();
  }

  // Gives whether the key was used.
  function onKey(event) {
    const { key, target } = event;
    const actions = {
      "/": findByName,
      "?": () => byId("keys").showModal(),
      t: switchTheme,
      v: nextView,
    };
    if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return false;
    if (key === "Escape") escape();
    else if (key === "Enter" && target === byId("search")) target.blur();
    else if (target.matches("input[type=search]")) return false;
    else if (Object.hasOwn(actions, key)) actions[key]();
    else if (TABS[key - 1]) update({ tab: TABS[key - 1] });
    else if (target === strip.canvas && strip.onKey(event)) return true;
    else return isFlame() && flame.onKey(event);
    return true;
  }

  for (const { name, title } of data.views.length > 1 ? data.views : []) {
    byId("views").append(
      element("button", { value: name, onclick: () => update({ view: name }) }, title),
    );
  }
  for (const button of byId("tabs").children) {
    button.addEventListener("click", () => update({ tab: button.dataset.tab }));
  }
  byId("views").hidden = data.views.length < 2;
  byId("health").hidden = !data.notes.length;
  byId("health").textContent = data.notes.length === 1 ? "1 note" : `${data.notes.length} notes`;
  byId("health").title = data.notes.join("\n");
  byId("health").addEventListener("click", () => update({ tab: "details" }));
  byId("theme").addEventListener("click", switchTheme);
  byId("help").addEventListener("click", () => byId("keys").showModal());
  byId("search").addEventListener("input", ({ target }) => update({ search: target.value }, false));
  byId("merge").addEventListener("change", ({ target }) => {
    update({ merge: target.checked ? 1 : null, flame: null, inverted: null });
  });
  addEventListener("keydown", (event) => {
    if (onKey(event)) event.preventDefault();
  });
  addEventListener("hashchange", () => {
    state = new URLSearchParams(location.hash.slice(1));
    render();
  });
  addEventListener("resize", render);
  prefersDark.addEventListener("change", render);
  render();
})();
