// One visit to every view, for each way of serving the dashboard. TOKEN may read and change. REPORT
// is the only report, a real crash of the service "till".
import assert from "node:assert/strict";
import { env } from "node:process";
import { button, crashctl, download, follow, openPage, scenarios, see } from "./browser.js";

scenarios("a tour", {
  async "from a link to a report, and out again in every tab"(page) {
    await page.goto(`/reports/${env.REPORT}`);
    await page.getByLabel("Token").fill(env.TOKEN);
    await button(page, "Sign in").click();
    await see(page, "Crashed thread");
    const file = await download(page, "Download report", `${env.REPORT}.report`);
    assert.equal(JSON.parse(crashctl("show", file, "--json")).id, env.REPORT);
    await page.getByRole("link", { name: /^Modules/ }).click();
    await see(page.locator(".module-row"), "libc.so.6");

    await page.getByRole("link", { name: /in its group/ }).click();
    await page.getByRole("textbox", { name: "Note" }).fill("On it");
    await button(page, "Add note").click();
    await see(page.getByLabel("Notes"), "On it");
    await page.getByPlaceholder("in release").fill("1.1");
    await button(page, "Resolve").click();
    await see(page, "resolved in 1.1");
    await page.reload();
    await see(page.getByLabel("Notes"), "On it");

    await follow(page, "Fleet");
    await see(page, "No handler has been heard from");
    await follow(page, "Groups");
    await page.locator(".chart canvas").waitFor();
    await page.getByRole("group", { name: "service" }).getByText("till").click();
    await page.waitForURL(`${env.DASHBOARD}/?range=all&q=service%3Atill`);
    await follow(page, "Unresolved");
    await see(page, "No unresolved groups match");
    await page.goBack();
    await page.locator(".group-row").waitFor();
    await page.goto("/no/such/page");
    await see(page, "There is no such page");

    const second = await openPage(page.context());
    await second.goto(`/reports/${env.REPORT}`);
    await see(second, "Crashed thread");
    // It must not take a refused request to tell the second tab.
    await second.evaluate(() => void (window.fetch = () => new Promise(() => {})));
    await button(page, "Sign out").click();
    await second.getByRole("heading", { name: "Sign in" }).waitFor();
  },
});
