// GROUP is an open group with two reports, of which REPORT is one. The last scenario deletes them.
import assert from "node:assert/strict";
import { env } from "node:process";
import { button, crashctl, refresh, scenarios, see } from "./browser.js";

const stored = () => JSON.parse(crashctl("group", env.GROUP, "--json"));
const settled = (page) =>
  button(page, "Ignore").and(page.locator("[aria-disabled=false]")).waitFor();

scenarios(
  "one group",
  {
    async "it is handed over"(page) {
      await page.goto(`/groups/${env.GROUP}`);
      const set = async (name, value) => {
        await button(page, `Edit the ${name}`).click();
        await page.getByRole("textbox", { name }).fill(value);
        await page.keyboard.press("Enter");
      };
      await set("owner", "<b>payments</b>");
      await see(page.locator(".handover"), "<b>payments</b>");
      await set("ticket", "javascript:alert(1)");
      await see(page.getByRole("alert"), "https://");
      await page.keyboard.press("Escape");
      await set("ticket", "https://tracker.test/PAY-142");
      await page.locator("a[href='https://tracker.test/PAY-142']").waitFor();

      await page
        .getByRole("textbox", { name: "Note" })
        .fill("<i>Rolled back</i>\nSee https://wiki.test/a.");
      await page.getByLabel("Your name").fill("sam");
      await button(page, "Add note").click();
      await see(page.getByLabel("Notes"), "<i>Rolled back</i>");
      await page.locator(".note a[href='https://wiki.test/a']").waitFor();
      assert.deepEqual([stored().owner, stored().notes[0].author], ["<b>payments</b>", "sam"]);
      await page.goto("/");
      await see(page, "owned by <b>payments</b> · 1 note");

      await page.goBack();
      await button(page, "Delete").click();
      await button(page, "Delete for good").click();
      await page.locator(".note").waitFor({ state: "detached" });
    },

    async "it is ignored until a time"(page) {
      await page.goto(`/groups/${env.GROUP}`);
      await page.getByLabel("How long to ignore it").selectOption("until…");
      await page.getByLabel("Ignore until").fill("2099-01-02T09:00");
      await button(page, "Ignore").click();
      await see(page.locator(".badge"), /ignored until Jan 2, 2099/);
      assert.match(stored().ignored_until, /^2099-01-02T00:00:00/);
    },

    async "a button that is pressed twice does its work once"(page) {
      await page.goto(`/groups/${env.GROUP}`);
      for (const [name, state] of [
        ["Reopen", "open"],
        ["Ignore", "ignored"],
        ["Reopen", "open"],
        ["Resolve", "resolved"],
      ]) {
        const { x, y } = await button(page, name).boundingBox();
        const shown = page.locator(".heading .badge").getByText(state === "open" ? "new" : state);
        await page.mouse.click(x + 10, y + 10);
        await shown.waitFor();
        await settled(page);
        await page.mouse.click(x + 10, y + 10);
        await settled(page);
        assert.equal(stored().state, state);
      }
      // On a phone the new state can take another line, and so put another button under the finger.
      const { x, y } = await button(page, "Ignore").boundingBox();
      await page.mouse.move(x + 10, y + 10);
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
      await settled(page);
      assert.equal(stored().state, "resolved");
    },

    async "its open pages follow its state, and its deletion"(page) {
      await page.goto(`/reports/${env.REPORT}`);
      await page.locator(".badge.resolved").waitFor();
      crashctl("ignore", env.GROUP);
      await refresh(page);
      await page.locator(".badge.ignored").waitFor();
      crashctl("delete", env.REPORT, "--yes");
      await refresh(page);
      await see(page, "Not found");

      await page.goto(`/groups/${env.GROUP}`);
      await see(page, "1 crash in all");
      crashctl("delete", `group:${env.GROUP}`, "--yes");
      await refresh(page);
      await see(page, "Not found");
      assert.equal(await button(page, "Resolve").count(), 0);
    },
  },
  { timezoneId: "Asia/Tokyo", locale: "en-US" },
);
