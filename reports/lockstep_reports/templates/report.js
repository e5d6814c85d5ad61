// Conveniences only: the page is read and navigated without a script.
const root = document.documentElement;
root.classList.add("js");

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  const text = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(text);
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

const filters = document.querySelector(".filters");
function filter() {
  const verdict = filters.elements.verdict.value;
  const words = filters.elements.words.value.toLowerCase().split(/\s+/);
  const rows = [...document.querySelectorAll(".matrix tbody tr")];
  for (const row of rows) {
    const sentences = [...row.querySelectorAll(".tag")].map((tag) => tag.title);
    const text = [row.textContent, ...sentences].join(" ").toLowerCase();
    const wanted = !verdict || row.dataset.verdict === verdict;
    row.hidden = !(wanted && words.every((word) => text.includes(word)));
  }
  document.getElementById("no-match").hidden = rows.some((row) => !row.hidden);
}
if (filters) {
  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("pageshow", filter);
}
