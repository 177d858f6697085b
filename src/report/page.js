// Optional enhancements: a finding filter, a theme toggle, and expansion of the element that a link targets.
const filterInput = document.getElementById("filter");
const themeButton = document.getElementById("theme");
const root = document.documentElement;
filterInput.hidden = themeButton.hidden = false;

filterInput.addEventListener("input", () => {
  const query = filterInput.value.toLowerCase();
  for (const finding of document.querySelectorAll(".finding")) {
    finding.hidden = !finding.textContent.toLowerCase().includes(query);
  }
});

themeButton.addEventListener("click", () => {
  const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = isDark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filterInput) return;
  event.preventDefault();
  filterInput.focus();
});

function expandHashTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let element = target; element; element = element.parentElement.closest("details")) element.open = true;
  target?.querySelector("summary")?.focus();
}
addEventListener("hashchange", expandHashTarget);
expandHashTarget();
