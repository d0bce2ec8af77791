// CROWD is a report of 5,001 threads, and MARKUP one with HTML in every text.
import assert from "node:assert/strict";
import { env } from "node:process";
import { counted, scenarios, see } from "./browser.js";

async function holdsNoMarkup(page, ...texts) {
  for (const text of texts) await see(page, text);
  assert.equal(await page.locator("body :is(b, i, u, img, script, [onload])").count(), 0);
}

scenarios("hard reports", {
  async "markup stays text"(page) {
    await page.goto(`/reports/${env.MARKUP}`);
    await holdsNoMarkup(
      page,
      "<b>main</b>",
      "<i>key</i>",
      "<img src=x onerror=alert(1)>",
      "<script>alert(2)</script>",
      "00 01 02 3c 75 3e",
    );
    await page.getByRole("link", { name: /^Threads/ }).click();
    await holdsNoMarkup(page, "<b>main</b>");
    await page.getByRole("link", { name: /in its group/ }).click();
    await holdsNoMarkup(page, "Why these are grouped", "<b>service</b>");
    await page.goto("/");
    await page.getByRole("group", { name: "release" }).getByText("<svg onload").click();
    await counted(page.locator(".group-row"), 1);
    await holdsNoMarkup(page, "1 crash in the last 7 days", "<b>service</b>");
  },

  async "5,000 threads are folded, drawn as needed and searched"(page) {
    await page.goto(`/reports/${env.CROWD}?tab=threads`);
    await see(page, "5,001 threads");
    const rows = page.locator(".thread");
    const drawn = await rows.count();
    assert.ok(drawn < 200, `${drawn} rows`);
    await rows.nth(drawn - 1).scrollIntoViewIfNeeded();
    await rows.nth(drawn).waitFor();
    await page.getByLabel("Find threads").fill("worker-4999");
    await counted(rows, 1);
    await rows.getByRole("button").click();
    await see(page.locator(".frame"), "park");
  },
});
