// KILLED, FULL_HEAP, DEADLOCKED and ABSURD are the reports of memory_and_locks.py.
import assert from "node:assert/strict";
import { env } from "node:process";
import { counted, scenarios, see } from "./browser.js";

const chartOf = (page) => page.getByRole("img", { name: /stacked chart/ });
const rowOf = (page, name) => page.getByRole("row", { name });

scenarios("memory and locks", {
  async "a kill shows the parts against the limit"(page) {
    await page.goto(`/reports/${env.KILLED}`);
    const chart = chartOf(page);
    await counted(chart.locator(".band"), 8);
    await see(chart, "Limit 512.0 MiB");
    await see(page, "508.0 MiB of a limit of 512.0 MiB");
    await rowOf(page, "direct buffers grew most 12.0 MiB 280.0 MiB +268.0 MiB").waitFor();
    await rowOf(page, "Threads 40 64 +24").waitFor();
    await see(page, "/var/log/checkout/last.jfr");

    // It opens on the minutes of the leak.
    await see(chart, "−4 min");
    await see(page, "5 min earlier");
    await chart.press("ArrowLeft");
    await see(page, /^0 s earlier$/);
    await chart.press("ArrowLeft");
    await see(page, /^3 s earlier$/);

    // The middle of the axis is half a day back, although most readings are of the last hour.
    await page.getByRole("link", { name: "All", exact: true }).click();
    await see(chart, "−12 h");
    const { width } = await chart.boundingBox();
    await chart.hover({ position: { x: width / 2, y: 100 } });
    await see(page, /^1[23] h earlier$/);
  },

  async "stacks from before a death give their age, and idle threads are not blocked"(page) {
    await page.goto(`/reports/${env.KILLED}`);
    await see(page, ", taken 4 s before the death");
    await page.getByRole("link", { name: "the stacks of 2 threads" }).click();
    await see(page, "These stacks were taken 4 s before the death");
    await see(page, "RUNNABLE · in java");
    await see(page.locator(".thread", { hasText: "C2 CompilerThread0" }), /^RUNNABLE$/);
  },

  async "a full heap shows its classes"(page) {
    await page.goto(`/reports/${env.FULL_HEAP}`);
    await rowOf(page, "byte[] ≈ 1,200,000 ≈ 150.0 MiB 75%").waitFor();
    await see(page, "estimated from a sample");
    await see(page, "/var/log/checkout/java_pid7.hprof");
    await rowOf(page, "Total 508.0 MiB").waitFor();
    assert.equal(await chartOf(page).count(), 0);
  },

  async "a deadlock leads the page, and each thread says what it waits for"(page) {
    await page.goto(`/reports/${env.DEADLOCKED}`);
    const cycle = page.locator(".card").first();
    await see(cycle, "Deadlock of 3 threads");
    const links = [
      /^http-1 waits for the monitor of com.acme.Cart .*held by order-7.*Cart.java:42/,
      /^order-7 virtual.*the lock .*ReentrantLock .*held by pricing.*Stock.java:77/,
      /^pricing waits for the initialization of com.acme.Rates .*run by http-1.*Prices.java:9/,
    ];
    const texts = await cycle.getByRole("button").allTextContents();
    links.forEach((link, index) => assert.match(texts[index], link));
    await cycle.getByRole("button").first().click();
    await see(cycle.locator(".frame"), "Checkout.serve");

    await page.getByRole("link", { name: /^Threads/ }).click();
    const rows = page.locator(".thread");
    await counted(rows, 5);
    await see(rows.nth(2), "deadlocked");
    await see(rows.nth(3), "and 4 more");
    await see(rows.nth(3), /com.acme.Cart .*held by order-7/);
    await see(rows.nth(4), /com.acme.Cart .*held by pricing/);
    await page.getByLabel("Find threads").fill("reentrantlock");
    await counted(rows, 1);

    await page.getByRole("link", { name: /in its group/ }).click();
    await see(page, "Why these are grouped");
    await see(page, "Deadlock of 3 threads");
  },

  async "absurd figures, dangling tids and markup do no harm"(page) {
    await page.goto(`/reports/${env.ABSURD}`);
    await page.getByRole("img", { name: /memory over 1 min/ }).waitFor();
    for (const text of [
      "Left out: 5 readings",
      "the lock <b>lock</b>, held by Thread 404",
      "<img src=x onerror=alert(1)>",
      "a thread that waits for itself",
      "Deadlock of 5,000 threads",
      "<u>class</u>",
      "The download has 401 more",
      "<script>alert(2)</script>",
      "Taken at an invalid time",
    ]) {
      await see(page, text);
    }
    assert.ok((await page.locator(".thread").count()) < 500);
    assert.doesNotMatch(await page.content(), /NaN|Infinity|undefined/);
    assert.equal(await page.locator("body :is(b, i, u, img, script)").count(), 0);
  },

  async "nothing is cut off on a phone"(page) {
    await page.setViewportSize({ width: 360, height: 740 });
    for (const id of [env.KILLED, env.FULL_HEAP, env.DEADLOCKED]) {
      await page.goto(`/reports/${id}`);
      await see(page, "Details");
      for (const each of await page.locator(".figures, .deadlock code, .band").all()) {
        const { x, width } = await each.boundingBox();
        assert.ok(x + width <= 350, `${await each.textContent()} ends at ${x + width}`);
      }
    }
  },
});
