// The server holds the demo's crashes, and the working directory its programs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { button, counted, crashctl, download, scenarios, see } from "./browser.js";

const CRASH = fileURLToPath(new URL("../../deploy/demo-crashes/crash", import.meta.url));

const groups = (page) => page.locator(".group-row");
const reportId = (page) => new URL(page.url()).pathname.split("/").pop();

async function openJvmReport(page) {
  await page.goto("/reports?q=service:checkout");
  await page.locator(".report-row").click();
  await see(page, "Crashed thread");
}

scenarios("triage", {
  async "search completes, narrows and goes back"(page) {
    await page.goto("/");
    await counted(groups(page), 4);
    await see(page, "14 crashes in the last 7 days");
    await page.locator(".chart canvas").waitFor();
    await page.keyboard.press("/");
    await page.keyboard.type("service:ch");
    await counted(page.locator("[role=option]"), 1);
    await page.getByRole("option", { name: "service:checkout" }).waitFor();
    await page.locator("[role=listbox][aria-busy=false]").waitFor();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await counted(groups(page), 1);
    assert.equal(new URL(page.url()).searchParams.get("q"), "service:checkout");
    await page.goBack();
    await counted(groups(page), 4);
    assert.equal(await page.getByRole("combobox", { name: "Search" }).inputValue(), "");
  },

  async "a mistake is named and can be put right"(page) {
    await page.goto("/?q=-host:é+servce:ledger");
    await page.getByRole("button", { name: /^Use service/ }).click();
    await counted(groups(page), 3);
    assert.equal(new URL(page.url()).searchParams.get("q"), "-host:é service:ledger");
  },

  async "a facet narrows on a click, and widens on another"(page) {
    await page.goto("/");
    const facet = page.getByRole("group", { name: "signal" }).getByText("SIGABRT");
    await facet.click();
    await counted(groups(page), 1);
    await facet.click();
    await counted(groups(page), 4);
  },

  async "a facet, a state and a group narrow a search that has their key"(page) {
    await page.goto("/?q=signal:SIG*");
    await page.getByRole("group", { name: "signal" }).getByText("SIGABRT").click();
    await counted(groups(page), 1);
    await page.goto("/?q=state:open&state=regressed");
    await see(page, "No regressed groups match");
    await page.goto("/");
    await counted(groups(page), 4);
    const paths = await groups(page).evaluateAll((rows) => rows.map((row) => row.pathname));
    await page.goto(`/?q=${paths.join("+").replaceAll("/groups/", "group:")}`);
    await groups(page).filter({ hasText: "couponLength" }).click();
    await counted(page.locator(".report-row"), 1);
  },

  async "a range, a facet and a state hold for both sides of an OR"(page) {
    await page.goto("/?q=service:checkout+OR+signal:SIGABRT");
    await counted(groups(page), 2);
    const facet = page.getByRole("group", { name: "signal" }).getByText("SIGSEGV");
    await facet.click();
    await counted(groups(page), 1);
    const narrowed = new URL(page.url()).searchParams.get("q");
    assert.equal(narrowed, "(service:checkout OR signal:SIGABRT) signal:SIGSEGV");
    await facet.click();
    await counted(groups(page), 2);
    await page.goto("/?q=service:checkout+OR+signal:SIGABRT&state=regressed");
    await see(page, "No regressed groups match");
  },

  async "dragging on the chart chooses a time"(page) {
    await page.goto("/", { waitUntil: "networkidle" });
    await page.locator(".u-over").waitFor();
    const { x, y, width } = await page.locator(".u-over").boundingBox();
    await page.mouse.move(x + width / 4, y + 20);
    await page.mouse.down();
    await page.mouse.move(x + width / 2, y + 20, { steps: 3 });
    await page.mouse.up();
    await see(page, "No crashes match in the chosen time");
    await page.getByRole("link", { name: "Search all time" }).click();
    await counted(groups(page), 4);
  },

  async "a group is explained, resolved and seen to regress"(page) {
    await page.goto("/?q=signal:SIGABRT");
    await counted(groups(page), 1);
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Clear the search" }).click();
    await see(page, "Nothing caught a C++ exception of type std::out_of_range");
    await see(page.locator(".signature"), "close_account");
    await see(page.locator(".distinction", { hasText: "initech" }), "100% here");
    await counted(page.locator(".report-row"), 6);

    await page.getByLabel("Release with the fix").fill("0.9.3");
    await button(page, "Resolve").click();
    await see(page, "resolved in 0.9.3");
    execFileSync(CRASH, ["ledger", "closed-twice", "0.9.3"]);
    await see(page.locator(".badge.regressed"), "regressed after the fix in 0.9.3");
    await button(page, "Ignore").click();
    await page.locator(".badge.ignored").waitFor();
    await page.goto("/?state=unresolved");
    await counted(groups(page), 3);
  },

  async "a report shows its mixed stack and its parts"(page) {
    await openJvmReport(page);
    await see(page.locator(".frame.native"), "strlen");
    await see(page.locator(".frame.java"), "Checkout.couponLength");
    assert.equal(await page.locator(".frame", { hasText: "JavaCalls::call_helper" }).count(), 0);
    await page.getByRole("button", { name: /runtime frames libjvm/ }).click();
    await see(page.locator(".frame.vm"), "JavaCalls::call_helper");
    for (const text of ["checking the coupon", "tenant", "Registers"]) await see(page, text);

    await page.getByRole("link", { name: /^Threads/ }).click();
    await page.getByLabel("Find threads").fill("LinkedBlockingQueue.take");
    await see(page, /^8 threads/);
    await see(page.locator(".thread"), /and \d more/);
    await page.getByRole("link", { name: /^Modules/ }).click();
    await see(page.locator(".module-row"), "libjvm.so");
    await page.getByRole("link", { name: "hs_err" }).click();
    await page.reload();
    await see(page, "-Ddb.password=***");
  },

  async "a report is copied and downloaded"(page) {
    await openJvmReport(page);
    // The word goes again by itself, so the page watches for it from before the click.
    const copied = page.waitForFunction(() => document.body.textContent.includes("Copied"));
    await button(page, "Copy as text").click();
    await copied;
    const text = await page.evaluate(() => navigator.clipboard.readText());
    assert.match(text, /j {2}Checkout.main/);
    const file = await download(page, "Download JSON", `${reportId(page)}.json`);
    assert.equal(JSON.parse(readFileSync(file)).service, "checkout");
  },

  async "a downloaded report opens in crashctl, with its hs_err"(page) {
    await openJvmReport(page);
    const file = await download(page, "Download report", `${reportId(page)}.report`);
    const log = crashctl("show", file, "--attachment", "hs_err");
    assert.match(log, /A fatal error has been detected/);
    crashctl("--db", "elsewhere.db", "import", file);
    assert.equal(crashctl("--db", "elsewhere.db", "show", "--last", "--attachment", "hs_err"), log);
    for (const [form, extension] of [
      ["text", "txt"],
      ["JSON", "json"],
    ]) {
      const rendered = await download(page, `Download ${form}`, `${reportId(page)}.${extension}`);
      assert.throws(() => crashctl("show", rendered), /take the dashboard's "Download report"/);
    }
  },

  async "a recursion is folded"(page) {
    await page.goto("/?q=frame:*roll_up*");
    await groups(page).click();
    await see(page, /repeats? [\d,]+ more times/);
  },

  async "failures are explained, and can be retried"(page) {
    await page.goto("/reports/ffffffffffff");
    await see(page, "Not found");
    await page.route("**/ListGroups", (route) => route.abort());
    await page.getByRole("link", { name: "See all groups" }).click();
    await see(page, "The server cannot be reached.");
    await button(page, "Try again").waitFor();
    await page.unroute("**/ListGroups");
    await page.evaluate(() => document.querySelector(".notice button")?.click());
    await counted(groups(page), 4);
  },

  async "every view fits a phone, and the theme is kept"(page) {
    await page.setViewportSize({ width: 360, height: 740 });
    const fits = async (landmark) => {
      await page.locator(landmark).first().waitFor();
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 360), page.url());
    };
    await page.goto("/");
    await fits(".group-row");
    await groups(page).first().click();
    await fits(".frame");
    await page.getByLabel("Switch between light and dark").click();
    await openJvmReport(page);
    await fits(".frame");
    await page.goto(`${new URL(page.url()).pathname}?tab=hs_err`);
    const tab = await page.locator(".tabs [aria-current=true]").boundingBox();
    assert.ok(tab.x >= 0 && tab.x + tab.width <= 360, JSON.stringify(tab));
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  },
});
