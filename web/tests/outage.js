// The server is empty, and its process is PID. FILE is a report of the group GROUP, and its id REPORT.
import assert from "node:assert/strict";
import { env, kill } from "node:process";
import { button, crashctl, openPage, scenarios, see } from "./browser.js";

const banner = (page) => page.locator(".banner");

async function whileStopped(action) {
  kill(Number(env.PID), "SIGSTOP");
  try {
    await action();
  } finally {
    kill(Number(env.PID), "SIGCONT");
  }
}

scenarios("a server that has stopped", {
  async "is warned of on the empty page"(page) {
    await page.goto("/");
    await see(page, "No crashes yet");
    await whileStopped(() => see(banner(page), "The server does not answer."));
    await banner(page).waitFor({ state: "detached" });
  },

  async "is warned of on every other, and makes no change later"(page) {
    crashctl("import", env.FILE);
    const others = [];
    for (const path of ["/", "/fleet", `/reports/${env.REPORT}`]) {
      // Each has connections of its own, of which a browser has six for a host.
      const other = await openPage(await page.context().browser().newContext());
      await other.goto(path);
      await other.locator(".group-row, .notice, .frame").first().waitFor();
      others.push(other);
    }
    await page.goto(`/groups/${env.GROUP}`, { waitUntil: "networkidle" });
    await whileStopped(async () => {
      await button(page, "Ignore").click();
      await page.locator("button.pending").waitFor();
      for (const each of [page, ...others]) await see(banner(each), "The server does not answer.");
      await see(page.locator(".mistake"), "It will not make the change later");
    });
    for (const each of [page, ...others]) await banner(each).waitFor({ state: "detached" });
    // A write that comes after it waits for it.
    crashctl("note", env.GROUP, "back");
    assert.equal(JSON.parse(crashctl("group", env.GROUP, "--json")).state, "open");
  },

  async "leaves no message behind when it is back"(page) {
    await page.goto(`/groups/${env.GROUP}`);
    await see(page, "Crashed thread");
    await page.route("**/api/**", (route) => route.abort());
    await page.getByRole("link", { name: "Reports", exact: true }).click();
    await see(page.locator(".notice"), "The server cannot be reached.");
    await banner(page).waitFor();
    await page.unroute("**/api/**");
    await page.locator(".report-row").waitFor();
    await page.getByText("cannot be reached").first().waitFor({ state: "detached" });
  },
});
