const KEY = "epitaph.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

/** Fired on the window after the colours have changed. */
export const THEMED = "epitaph:themed";

function apply(): void {
  const system = systemDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? system;
  dispatchEvent(new Event(THEMED));
}

export function startTheme(): void {
  systemDark.addEventListener("change", apply);
  apply();
}

/** Switching back to the system's theme follows the system again. */
export function toggleTheme(): void {
  const dark = document.documentElement.dataset.theme !== "dark";
  if (dark === systemDark.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, dark ? "dark" : "light");
  apply();
}

export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
