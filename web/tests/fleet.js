// The server has heard from 60 pods of checkout, one idle handler and one that has gone silent.
// REPORT stands for the four crashes of checkout's canary.
import assert from "node:assert/strict";
import { env } from "node:process";
import { counted, follow, scenarios, see } from "./browser.js";

const rows = (page, name) => page.getByRole("region", { name }).locator("tbody tr");

scenarios("the fleet", {
  async "puts trouble first, and pages through the handlers"(page) {
    await page.goto("/fleet");
    for (const total of ["60 watched", "1 silent", "1 idle", "0 backlogged"])
      await see(page.getByLabel("Coverage"), total);
    await counted(rows(page, "Handlers"), 50);
    assert.match(await rows(page, "Handlers").nth(0).innerText(), /^silent\s+ledger\s+1.0\s+lost/);
    assert.match(await rows(page, "Handlers").nth(1).innerText(), /^idle.*typo-0/s);
    await follow(page, "Next");
    await counted(rows(page, "Handlers"), 12);
    await see(page, "51 to 62 of 62");
  },

  async "leads from a canary's rate to its crashes"(page) {
    await page.goto("/fleet?range=all");
    const canary = rows(page, "Releases").filter({ hasText: "worse than the rest" });
    assert.match(await canary.innerText(), /^checkout\s+1.1\s+2\s+20(\.\d)?\s+4\s+(200|19\d)\s/);
    await canary.getByRole("link", { name: "4", exact: true }).click();
    await see(page.locator(".group-row .tally"), "4");
  },

  async "narrows to any value, which stays text"(page) {
    await page.goto("/fleet");
    await rows(page, "Releases").getByRole("link", { name: '<b>"a* b"</b>' }).click();
    await counted(rows(page, "Handlers"), 1);
    await rows(page, "Handlers").getByRole("link", { name: "typo-0" }).click();
    await see(page, "There are no rates by host, pod or node.");
  },

  async "fits a phone"(page) {
    await page.setViewportSize({ width: 360, height: 700 });
    await page.goto("/fleet");
    await counted(rows(page, "Handlers"), 50);
    assert.equal(await page.locator("html").evaluate((root) => root.scrollWidth), 360);
  },

  async "names a report's pod"(page) {
    await page.goto(`/reports/${env.REPORT}`);
    for (const fact of ["Podweb-0", "Namespaceshop", "Noden7"])
      await see(page.locator(".facts"), fact);
  },
});
