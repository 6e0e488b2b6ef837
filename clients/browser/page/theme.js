// The choice of theme, which the browser remembers.

const THEME_KEY = "ncs-theme";

const theme = /** @type {HTMLSelectElement} */ (document.getElementById("theme"));

theme.value = document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
theme.addEventListener("change", () => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem(THEME_KEY, theme.value);
});
