// CROWD is a report of 5,001 threads, and MARKUP one with HTML in every text. CONTENDED has
// 1,000 blocked threads with annotations, and some blobs.
import assert from "node:assert/strict";
import { env } from "node:process";
import { button, counted, scenarios, see } from "./browser.js";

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

  async "1,000 threads are found by state and by annotation, and all are listed"(page) {
    await page.goto(`/reports/${env.CONTENDED}`);
    await see(page, "Search those of 1,000 threads");
    assert.ok(await page.evaluate(() => document.documentElement.scrollHeight < 2000));
    await page.getByRole("link", { name: "Search those of" }).click();
    await see(page, "1,014 threads");
    await page.getByLabel("Find threads").fill("BLOCKED");
    await see(page, /^1,000 threads/);
    await page.locator(".thread > button").click();
    await button(page, "and 960 more").click();
    await counted(page.locator(".members li"), 1000);
    await page.getByLabel("Find threads").fill("order=o-777");
    await see(page, /^1 thread /);
    await see(page.locator(".thread"), "worker-777");
  },

  async "bytes that are no text are shown in hex"(page) {
    await page.goto(`/reports/${env.CONTENDED}`);
    await counted(page.locator(".blob"), 4);
    const [lone, last, cut, marked] = await page.locator(".blob").allInnerTexts();
    assert.match(lone, /^00000000 {2}ff /);
    assert.match(last, /^00000000 {2}6f 6b c3 /);
    assert.deepEqual([cut, marked], ["ok", "a\ufffdb"]);
  },
});
