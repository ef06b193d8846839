// Every page works without this script. It adds live search, progress and keyboard shortcuts.
"use strict";

const DEBOUNCE_MS = 120;
const MIN_REFRESH_MS = 2000;
const MAX_REFRESH_MS = 30000;

function setUpLiveSearch(form, results) {
  let timer;
  let controller;

  async function refreshResults() {
    controller?.abort();
    controller = new AbortController();
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    try {
      const response = await fetch(`/admin/search/results?${query}`, { signal: controller.signal });
      if (!response.ok) return form.submit(); // a full page load shows the error or login form
      const html = await response.text();
      const focusedHit = document.activeElement.closest("a.hit");
      results.innerHTML = html;
      if (focusedHit) {
        const hits = [...results.querySelectorAll("a.hit")];
        (hits.find((hit) => hit.href === focusedHit.href) ?? hits[0] ?? form.elements.q).focus();
      }
      history.replaceState(null, "", `?${query}`);
    } catch (error) {
      if (error.name !== "AbortError") results.textContent = "The server does not respond.";
    }
  }

  function scheduleRefresh(event) {
    if (event.isComposing) return; // an IME is still composing
    clearTimeout(timer);
    timer = setTimeout(refreshResults, DEBOUNCE_MS);
  }

  form.addEventListener("input", scheduleRefresh);
  form.addEventListener("compositionend", scheduleRefresh);
}

// On a phone, the filters would push the results off the screen.
function collapseUnusedFilters(filters) {
  const isUsed = [...new FormData(filters.closest("form"))].some(([name, value]) => name !== "q" && value);
  filters.open = isUsed || !matchMedia("(width < 46rem)").matches;
}

function moveResultFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const focusTargets = [...document.querySelectorAll("#search [name=q], a.hit")];
  const index = focusTargets.indexOf(document.activeElement);
  if (!step || index < 0 || event.isComposing) return;
  event.preventDefault();
  focusTargets[index + step]?.focus();
}

function focusSearch(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  const searchInput = document.querySelector("[name=q]");
  if (searchInput) searchInput.focus();
  else location.assign("/admin/search");
}

function setUpEditor(form) {
  let hasUnsavedChanges = Boolean(document.querySelector("[role=alert]")); // a save was just refused
  form.addEventListener("input", () => (hasUnsavedChanges = true));
  form.addEventListener("submit", () => (hasUnsavedChanges = false));
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  addEventListener("beforeunload", (event) => {
    if (hasUnsavedChanges) event.preventDefault();
  });
}

async function fetchElement(url, selector) {
  const html = await fetch(url).then((response) => response.text()).catch(() => "");
  return new DOMParser().parseFromString(html, "text/html").querySelector(selector);
}

async function loadSimilarNotes(link) {
  const section = await fetchElement(link.href, "#similar");
  if (section) link.parentElement.replaceWith(section);
}

// Replaces only #progress, so that input elsewhere on the page stays.
// Each request adds an audit record, so the interval grows while nothing changes.
async function refreshProgress(intervalMs) {
  const current = findElement("#progress[data-refresh]");
  if (!current) return;
  if (!document.hidden && !current.querySelector(":focus-visible, :active")) {
    const updated = await fetchElement(location.href, "#progress");
    if (updated && updated.textContent !== current.textContent) intervalMs = MIN_REFRESH_MS;
    else intervalMs = Math.min(intervalMs * 1.5, MAX_REFRESH_MS);
    if (updated) current.replaceWith(updated);
  }
  setTimeout(refreshProgress, intervalMs, intervalMs);
}

function validateFileSize({ target }) {
  const isTooLarge = target.files[0]?.size > Number(target.dataset.maxBytes);
  target.setCustomValidity(isTooLarge ? "This file exceeds the size limit." : "");
}

function scrollToCenter(scroller, element) {
  const [outer, inner] = [scroller, element].map((node) => node.getBoundingClientRect());
  scroller.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
}

const findElement = (selector) => document.querySelector(selector);

document.addEventListener("keydown", moveResultFocus);
document.addEventListener("keydown", focusSearch);
setTimeout(refreshProgress, MIN_REFRESH_MS, MIN_REFRESH_MS);
findElement("[data-max-bytes]")?.addEventListener("change", validateFileSize);
// A forget's plan applies to the selectors that were previewed, not to edited ones.
findElement("#selectors")?.addEventListener("input", () => findElement("#preview")?.remove());
if (findElement("#search")) setUpLiveSearch(findElement("#search"), findElement("#results"));
if (findElement("#filters")) collapseUnusedFilters(findElement("#filters"));
if (findElement("#similar [data-load]")) loadSimilarNotes(findElement("#similar [data-load]"));
if (findElement(".editor")) setUpEditor(findElement(".editor"));
if (findElement(".graph")) scrollToCenter(findElement(".graph .scroller"), findElement(".node.depth-0"));
if (findElement("[aria-current]")) scrollToCenter(findElement("nav"), findElement("[aria-current]"));
if (findElement("[name=timezone]")) {
  findElement("[name=timezone]").value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
}
