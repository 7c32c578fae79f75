// SPDX-License-Identifier: GPL-2.0-or-later
// Ties the report together. All state lives in the URL's fragment, and the page is drawn from it.
/* global Details, Findings, Flame, Functions, Profile, Strip, ThreadPicker, amount, byId,
   describeWeight, element, matcher, percent, readData, weightText */
"use strict";
(() => {
  const TABS = ["flame", "inverted", "functions", "details"];
  const data = readData(byId("data").textContent);
  const profile = new Profile(data);
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  let state = new URLSearchParams(location.hash.slice(1));
  let lastGesture = null;
  const applied = { selection: null, query: null };

  const text = (key) => state.get(key) ?? "";
  const numbers = (key) => (text(key).match(/\d+/g) ?? []).map(Number);
  const tab = () => (TABS.includes(text("tab")) ? text("tab") : TABS[0]);
  const viewNamed = (name) => data.views.find((view) => view.name === name);
  const isFlame = () => tab() === "flame" || tab() === "inverted";
  // The latest graph, whose zoom the table of functions follows.
  const graph = () => (isFlame() ? tab() : text("graph") === "inverted" ? "inverted" : "flame");
  const isDark = () => (state.has("theme") ? text("theme") === "dark" : prefersDark.matches);
  const marked = () => profile.frames[numbers("mark")[0]];

  // Each change is a step that the browser's Back button undoes. Those that follow each other in
  // one gesture, such as typing, make one step together.
  function update(changes, gesture = null) {
    const before = String(state);
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === "") state.delete(key);
      else state.set(key, Array.isArray(value) ? value.join(".") : value);
    }
    if (String(state) !== before) {
      const method = gesture && gesture === lastGesture ? "replaceState" : "pushState";
      lastGesture = gesture;
      try {
        history[method](null, "", `#${state}`);
      } catch {
        // A sandboxed frame has no history, and the page works without it.
      }
    }
    render();
  }

  // Ids in a row are written "3-9", so that all but one of many threads make a short address.
  function runsOf(ids) {
    const runs = [];
    for (const id of [...ids].sort((a, b) => a - b)) {
      if (runs.at(-1)?.[1] === id - 1) runs.at(-1)[1] = id;
      else runs.push([id, id]);
    }
    return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`));
  }

  function pickedThreads() {
    const picked = new Set();
    for (const [, first, last = first] of text("threads").matchAll(/(\d+)(?:-(\d+))?/g)) {
      for (let id = Number(first); id <= last && id < profile.threads.length; id++) picked.add(id);
    }
    return picked;
  }

  function openTab(name, changes = {}, gesture = null) {
    const isAwayFromInverted = TABS.indexOf(name) > 1 && graph() === "inverted";
    update({ tab: name, graph: isAwayFromInverted ? "inverted" : null, ...changes }, gesture);
  }

  // The CPU view would have nothing to show of a wait.
  function chooseFinding(finding) {
    if (!finding) return update({ finding: null, threads: null, time: null });
    const threads = findings.threadsOf(finding);
    const view = viewNamed("wall") ?? viewNamed("off-cpu");
    openTab(tab() === "details" ? graph() : tab(), {
      finding: finding.id,
      view: findings.chosen || !view ? text("view") : view.name,
      threads: threads.length ? runsOf(threads) : null,
      time: data.buckets > 1 ? profile.rangeAround(finding.start, finding.end) : null,
      flame: null,
      inverted: null,
    });
  }

  const choose = (frame) => openTab("functions", { function: frame.id });
  const flame = new Flame(profile, (path) => update({ [graph()]: path.join(".") }), choose);
  const strip = new Strip(profile, (time, isKey) => update({ time }, isKey && "arrows"));
  const picker = new ThreadPicker(profile, (ids) => update({ threads: ids && runsOf(ids) }));
  const findings = new Findings(profile, chooseFinding);
  const details = new Details(data);
  const functions = new Functions(profile, {
    onChoose: choose,
    onSort: (sort) => update({ sort }),
    onFind: ({ id }) => openTab(graph(), { search: null, mark: id }),
  });

  // The details cover the whole report, so the header above them must too.
  function applySelection() {
    const get = (key) => (tab() === "details" ? null : state.get(key));
    const selection = JSON.stringify(["view", "threads", "time", "finding"].map(get));
    if (selection === applied.selection) return;
    const [first, end] = get("time") ? numbers("time") : [];
    const range = first < end && end <= data.buckets ? [first, end] : null;
    const picked = get("threads") === null ? null : pickedThreads();
    const finding = findings.all[numbers("finding")[0]];
    const view = viewNamed(get("view")) ?? viewNamed(data.view);
    applied.selection = selection;
    profile.select(view, picked, range, findings.holds(finding, picked, range) ? finding : null);
  }

  function applySearch() {
    const query = marked() ?? text("search");
    if (query === applied.query) return;
    const pattern = matcher(text("search"), profile.frames);
    applied.query = query;
    if (marked()) profile.search((frame) => frame === query);
    else profile.search(query ? ({ name }) => pattern.test(name) : null);
  }

  function describeAll({ whole, before }) {
    const { view, hasBase } = profile;
    return hasBase ? describeWeight(view, whole, before.total[0]) : weightText(view, whole);
  }

  function showSummary() {
    const { view, costs, range, picked, hasBase } = profile;
    const parts = [describeAll(costs)];
    // A history's duration takes in its gaps.
    const hasDuration = data.duration && !data.clock && !hasBase;
    if (range) parts.push(`from ${strip.describe(range)}`);
    else if (hasDuration) parts.push(`in ${amount("nanoseconds", data.duration)}`);
    if (picked) parts.push("in the chosen threads");
    if (tab() === "details" && (state.has("time") || state.has("threads"))) {
      parts.push("(the details ignore the chosen time and threads)");
    }
    const subject = `${data.title && ` of ${data.title}`}${hasBase ? ", against its base" : ""}`;
    byId("title").textContent = byId("title").title = `${view.title} profile${subject}`;
    byId("summary").textContent = parts.join(" ");
  }

  function showMatched() {
    const { view, hasBase, matches } = profile;
    byId("matched").hidden = !matches || tab() === "details";
    if (byId("matched").hidden) return;
    const { matched, whole } = flame.focus.costs;
    const isZoomed = Boolean(flame.focus.parent);
    const cost = hasBase
      ? `${describeWeight(view, ...matched)}${isZoomed ? " in the zoom" : ""}`
      : `${percent(matched[0], whole)}${isZoomed ? " of the zoom" : ""}` +
        ` (${weightText(view, matched[0])})`;
    const name = element("span", { className: "clip" }, `${marked()?.name ?? "Matched"}:`);
    byId("matched").replaceChildren(name, cost);
  }

  function showTrail() {
    const isZoomed = Boolean(flame.focus.parent);
    const countsZoom = isZoomed && tab() === "functions";
    byId("trail").hidden = !isFlame() && !countsZoom;
    byId("to-calls").hidden = !isFlame() || !isZoomed;
    byId("zoomed").textContent = countsZoom
      ? `Only this zoom: ${describeAll(flame.focus.costs)}`
      : "";
  }

  function showControls() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    for (const button of byId("tabs").children) {
      button.setAttribute("aria-selected", button.dataset.tab === tab());
      button.tabIndex = button.dataset.tab === tab() ? 0 : -1;
    }
    for (const button of byId("views").children) {
      button.setAttribute("aria-pressed", button.value === profile.view.name);
    }
    if (byId("search").value !== text("search")) byId("search").value = text("search");
    byId("merge").checked = state.has("merge");
    byId("flame-pane").hidden = !isFlame();
    byId("functions-pane").hidden = tab() !== "functions";
    byId("details-pane").hidden = tab() !== "details";
    for (const id of ["views", "strip", "picker"]) byId(id).inert = tab() === "details";
  }

  // The graph comes last, as it takes the room that the rest leaves.
  function render() {
    applySelection();
    applySearch();
    showControls();
    showSummary();
    findings.show(numbers("finding")[0], !state.has("brief"));
    picker.show();
    flame.focusOn(profile.root(graph() === "inverted", state.has("merge")), numbers(graph()));
    showTrail();
    showMatched();
    if (tab() === "functions") {
      functions.show(flame.focus.costs, numbers("function")[0], text("sort"), !!text("search"));
    }
    if (tab() === "details") details.show(text("search"));
    strip.show();
    if (isFlame()) flame.show();
    else flame.hover(null);
  }

  const switchTheme = () => update({ theme: isDark() ? "light" : "dark" });
  const switchFindings = () => update({ brief: state.has("brief") ? null : 1 });

  function nextView() {
    const next = data.views[(data.views.indexOf(profile.view) + 1) % data.views.length];
    if (tab() !== "details") update({ view: next.name });
  }

  function escape() {
    const key = ["search", "mark", graph(), "finding", "time"].find((one) => state.has(one));
    flame.hover(null);
    if (byId("picker").open) picker.close();
    else if (key === "finding") chooseFinding(null);
    else if (key) update({ [key]: null });
    if (document.activeElement.matches("input")) document.activeElement.blur();
  }

  function findByName() {
    byId("search").focus();
    byId("search").select();
  }

  function onTabKey({ key }) {
    const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[key];
    if (!step) return false;
    const next = (TABS.indexOf(tab()) + step) % TABS.length;
    openTab(TABS[next], {}, "tabs");
    byId("tabs").children[next].focus();
    return true;
  }

  // Gives whether the key was used.
  function onKey(event) {
    const { key, target } = event;
    const isInPicker = byId("picker").contains(target);
    const actions = {
      "/": findByName,
      "?": () => byId("keys").showModal(),
      f: switchFindings,
      t: switchTheme,
      v: nextView,
    };
    if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return false;
    if (key === "Escape") escape();
    else if (key === "Enter" && target === byId("search")) target.blur();
    else if (isInPicker && picker.onKey(event)) return true;
    else if (target.matches("input[type=search]")) return false;
    else if (Object.hasOwn(actions, key)) actions[key]();
    else if (TABS[key - 1]) openTab(TABS[key - 1]);
    else if (target === strip.canvas && strip.onKey(event)) return true;
    else if (byId("tabs").contains(target) && onTabKey(event)) return true;
    else return isFlame() && !(isInPicker && byId("picker").open) && flame.onKey(event);
    return true;
  }

  for (const { name, title } of data.views.length > 1 ? data.views : []) {
    byId("views").append(
      element("button", { value: name, onclick: () => update({ view: name }) }, title),
    );
  }
  for (const button of byId("tabs").children) {
    button.addEventListener("click", () => openTab(button.dataset.tab));
  }
  byId("views").hidden = data.views.length < 2;
  byId("covers").textContent = data.covers.replace(/^./, (first) => first.toUpperCase());
  byId("health").hidden = !data.notes.length;
  byId("health").textContent = data.notes.length === 1 ? "1 note" : `${data.notes.length} notes`;
  byId("health").title = data.notes.join("\n");
  byId("health").addEventListener("click", () => openTab("details"));
  byId("theme").addEventListener("click", switchTheme);
  byId("help").addEventListener("click", () => byId("keys").showModal());
  byId("search").addEventListener("input", ({ target }) => {
    update({ search: target.value, mark: null }, "typing");
  });
  byId("search").addEventListener("blur", () => (lastGesture = null));
  byId("findings-switch").addEventListener("click", switchFindings);
  byId("merge").addEventListener("change", ({ target }) => {
    update({ merge: target.checked ? 1 : null, flame: null, inverted: null });
  });
  addEventListener("keydown", (event) => {
    if (onKey(event)) event.preventDefault();
  });
  addEventListener("hashchange", () => {
    state = new URLSearchParams(location.hash.slice(1));
    lastGesture = null;
    render();
  });
  addEventListener("resize", render);
  new ResizeObserver(() => isFlame() && flame.show()).observe(byId("scroller"));
  prefersDark.addEventListener("change", render);
  render();
})();
