// UNCAUGHT and HUNG are reports of the Java programs in tests/crashers/hangs.
import assert from "node:assert/strict";
import { env } from "node:process";
import { scenarios, see } from "./browser.js";

scenarios("exits and hangs", {
  async "an exit leads with its exception, and then the cause of that"(page) {
    await page.goto(`/reports/${env.UNCAUGHT}`);
    const cards = page.locator(".card");
    await see(cards.nth(0), "java.lang.IllegalStateException");
    await see(cards.nth(1), "java.lang.IllegalArgumentException");
    await see(cards.nth(1).locator(".frame"), "Exits.connect");
    await see(cards, "<b>db</b>");
    assert.equal(await page.locator(".card b").count(), 0);
  },

  async "a hang leads with its cycle, and says how it ended"(page) {
    await page.goto(`/reports/${env.HUNG}`);
    const cycle = page.locator(".card").first();
    await see(cycle, "Deadlock of 2 threads");
    await see(cycle, /Hangs\.java:\d+/);
    await see(page, "Told to stop");
    await see(page, /By itself.*after the hang was proven/);
  },
});
