// The server holds the reports of test_browser.py's crowded_week(). LATE is a file of 100 more
// crashes for the group that is the last by time.
import assert from "node:assert/strict";
import { env } from "node:process";
import { button, counted, crashctl, follow, openPage, refresh, scenarios, see } from "./browser.js";

const groups = (page) => page.locator(".group-row");
const box = (page) => page.getByRole("combobox", { name: "Search" });
const facet = (page, name) => page.getByRole("group", { name });
const query = (page) => new URL(page.url()).searchParams.get("q");

scenarios("lists", {
  async "with a release chosen, only the groups that began in it are new"(page) {
    await page.goto("/?q=service:checkout");
    await facet(page, "release").getByText("2.5.0").click();
    await see(page, "4 crashes in the last 7 days");
    await counted(groups(page).filter({ hasText: "first in 2.4.0, 3 d ago" }), 3);
    const marked = groups(page).filter({ has: page.locator(".badge.new") });
    await counted(marked, 1);
    assert.match(await marked.innerText(), /in cart_3.*first in 2\.5\.0/s);
    await marked.click();
    await page.locator(".heading .badge.new").waitFor();
  },

  async "a later page has today's counts, a total and a way back"(page) {
    await page.goto("/?q=service:search&sort=last_seen");
    await see(page, "1 to 50 of 120");
    await page.getByRole("link", { name: "Next" }).press("Enter");
    await see(page, "51 to 100 of 120");
    await groups(page).filter({ hasText: "bug_50" }).and(page.locator(":focus")).waitFor();
    await follow(page, "Next");
    const tally = groups(page).filter({ hasText: "bug_119" }).locator(".tally");
    await tally.getByLabel("1 crash", { exact: true }).waitFor();
    crashctl("import", env.LATE);
    await refresh(page);
    await tally.getByLabel("101 crashes").waitFor();
    await follow(page, "Previous");
    await see(page, "51 to 100 of 120");

    await page.goto("/reports?q=service:search&page=9");
    await see(page, "Past the end of 121");
    await follow(page, "Previous");
    await see(page, "101 to 121 of 121");
  },

  async "Back returns to the same row"(page) {
    await page.goto("/?q=service:search&sort=last_seen");
    const row = groups(page).filter({ hasText: "bug_40" });
    await row.scrollIntoViewIfNeeded();
    const { y } = await row.boundingBox();
    await row.click();
    await see(page, "Why these are grouped");
    await page.goBack();
    await row.and(page.locator(":focus")).waitFor();
    assert.ok(Math.abs((await row.boundingBox()).y - y) < 2);
  },

  async "a state narrows everything, beside the typed ones"(page) {
    await page.goto("/?q=service:ledger");
    await see(page, "15 crashes in");
    await follow(page, "Unresolved");
    await see(page, "3 crashes in");
    await see(facet(page, "service"), /^3$/);
    await counted(groups(page), 2);
    await box(page).fill("service:ledger -state:regressed");
    await box(page).press("Enter");
    await see(page, "1 crash in");
    await counted(groups(page), 1);
    await follow(page, "Reports");
    await see(page, "1 report");
  },

  async "the box shows the query that is applied, or says that it is not"(page) {
    await page.goto("/");
    await box(page).fill("service:ledger");
    await button(page, "Apply").waitFor();
    await follow(page, "24h");
    await see(page, "15 crashes in the last 24 hours");
    await button(page, "Clear the search").waitFor();

    await box(page).fill("servce:ledger");
    await page.getByRole("button", { name: /^Use service/ }).click();
    await button(page, "Clear the search").waitFor();
    assert.equal(await box(page).inputValue(), "service:ledger");

    await box(page).fill("nothing applied");
    await box(page).press("Escape");
    await page.getByLabel("Order").selectOption("hosts");
    await button(page, "Clear the search").waitFor();
    assert.equal(await box(page).inputValue(), "service:ledger");

    await box(page).fill('title:"in cart_3 since:20000103');
    await page.getByRole("button", { name: /^Use title/ }).click();
    await page.getByRole("button", { name: /^Use 2000-01-03/ }).click();
    await see(page, "1 crash in the chosen time");
    assert.equal(query(page), 'title:"in cart_3" since:2000-01-03');
  },

  async "a facet opens, and gives what it says"(page) {
    await page.goto("/?q=service:search");
    await counted(facet(page, "host").getByRole("link"), 5);
    await button(page, "17 values").click();
    await counted(facet(page, "host").getByRole("link"), 17);
    const version = facet(page, "jvm").getByRole("link", { name: /\b21 40$/ });
    await version.click();
    await see(page, "40 crashes in");
    await version.and(page.locator("[aria-current=true]")).waitFor();
  },

  async "a crowded chart keeps the newest release's label"(page) {
    await page.addInitScript(() => {
      const { prototype } = window.CanvasRenderingContext2D;
      const { fillText } = prototype;
      window.labels = [];
      prototype.fillText = function (text, ...rest) {
        window.labels.push(text);
        fillText.call(this, text, ...rest);
      };
    });
    await page.goto("/?q=service:churn");
    await page.waitForFunction(() => window.labels.some((text) => text.startsWith("build-")));
    const labels = await page.evaluate(() => window.labels);
    assert.ok(labels.includes("build-9") && !labels.includes("build-8"), labels.join());
  },

  async "an unknown path is a page of the dashboard"(page) {
    await page.goto("/no/such/page");
    await see(page, "There is no such page");
    await follow(page, "See all groups");
    await counted(groups(page), 50);
  },
});

// Two crashes of service:dated lie on one day in Tokyo, and on two in Los Angeles.
scenarios(
  "time zones",
  {
    async "a link with a date means the same to a colleague"(page) {
      await page.goto("/");
      await box(page).fill("service:dated since:2024-05-02");
      await box(page).press("Enter");
      await see(page, "2 crashes in the chosen time");
      const colleague = await openPage(
        await page.context().browser().newContext({ timezoneId: "America/Los_Angeles" }),
      );
      await colleague.goto(`/${new URL(page.url()).search}`);
      await see(colleague, "2 crashes in the chosen time");
      await see(colleague, "The dates in this search are those of Asia/Tokyo.");
      await follow(colleague, "Use your own time zone");
      await see(colleague, "1 crash in the chosen time");

      await page.goto("/?q=since:today");
      await page.waitForURL(/tz=Asia%2FTokyo/);
      await follow(page, "24h");
      await page.waitForURL(/\?range=24h$/);
    },
  },
  { timezoneId: "Asia/Tokyo" },
);

scenarios(
  "on a phone",
  {
    async "the facets are on the first screen"(page) {
      await page.goto("/");
      await counted(groups(page), 50);
      await page.getByText("Narrow by").tap();
      assert.ok((await facet(page, "service").boundingBox()).y < 400);
      await facet(page, "service").getByText("ledger").tap();
      await counted(groups(page), 4);
    },

    async "a finger drags across the chart"(page) {
      await page.goto("/");
      await counted(groups(page), 50);
      const { x, y, width } = await page.locator(".u-over").boundingBox();
      const screen = await page.context().newCDPSession(page);
      const touch = (type, ...at) =>
        screen.send("Input.dispatchTouchEvent", {
          type,
          touchPoints: at.map((share) => ({ x: x + share * width, y: y + 40 })),
        });
      await touch("touchStart", 0.3);
      for (const share of [0.4, 0.6, 0.8]) await touch("touchMove", share);
      await touch("touchEnd");
      await see(page, "3 crashes in the chosen time");
      assert.match(query(page), /^since:\S+ until:\S+$/);
    },
  },
  { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true },
);
