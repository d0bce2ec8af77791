/** "/" goes to the search box; j and k go down and up the rows of a list. */
export function handleShortcut(event: KeyboardEvent): void {
  const typing = event.target instanceof Element && event.target.matches("input, select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    document.querySelector<HTMLElement>("[data-search]")?.focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll<HTMLElement>("[data-row]")];
    const present = rows.findIndex((row) => row === document.activeElement);
    rows[Math.max(0, present + (event.key === "j" ? 1 : -1))]?.focus();
  }
}
