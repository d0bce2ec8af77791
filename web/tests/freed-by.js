// NAMED and STORM are reports of tests/crashers/frees/frees.c.
import { env } from "node:process";
import { scenarios, see } from "./browser.js";

const cardOf = (page) => page.locator(".card", { hasText: "Freed by" });

scenarios("who freed it", {
  async "the culprit leads the report"(page) {
    await page.goto(`/reports/${env.NAMED}`);
    await see(
      page,
      /by "frees_native" at use .* after "closer" unmapped segment\.idx at unmap_all/,
    );
    await see(cardOf(page), "closer");
    await see(cardOf(page), /munmap of 3\.0 MiB, which held .*segment\.idx/);
    await see(cardOf(page), "unmap_all");
  },

  async "a storm is owned up to"(page) {
    await page.goto(`/reports/${env.STORM}`);
    await see(cardOf(page), "No stack was kept: a storm");
  },
});
