import type { JSX } from "preact";
import { useErrorBoundary, useLayoutEffect, useState } from "preact/hooks";
import { SIGNED_OUT, hasToken, setToken } from "./api/client";
import { useConnection } from "./api/connection";
import { Notice, Retry } from "./components/states";
import { link, path, useLocation, useTitle } from "./location";
import { FirstReport } from "./pages/first-report";
import { FleetPage } from "./pages/fleet";
import { GroupPage } from "./pages/group";
import { Overview } from "./pages/overview";
import { ReportPage } from "./pages/report";
import { SignIn } from "./pages/sign-in";
import { searchLink } from "./search";
import { toggleTheme } from "./theme";

function route(): { section: string; id: string } {
  const [, section, id = "", ...rest] = path().split("/");
  return { section: rest.join("") ? "unknown" : section || "groups", id };
}

function NoSuchPage() {
  useTitle("No such page");
  return (
    <Notice title="There is no such page">
      <a href={link("/")}>See all groups</a>
    </Notice>
  );
}

function View() {
  const [fault] = useErrorBoundary() as [unknown, unknown];
  if (fault instanceof Error)
    return <Notice title="This view could not be drawn">{fault.message}</Notice>;
  const { section, id } = route();
  if (section === "fleet" && !id) return <FleetPage />;
  if (section === "groups") return id ? <GroupPage id={id} /> : <Overview of="Groups" />;
  if (section === "reports") return id ? <ReportPage id={id} /> : <Overview of="Reports" />;
  return <NoSuchPage />;
}

function Content() {
  const { status, trouble } = useConnection();
  const { section, id } = route();
  const isList = !id && (section === "groups" || section === "reports");
  return (
    <>
      {trouble && (
        <div class="banner" role="alert">
          {trouble} What you see may be out of date. <Retry />
        </div>
      )}
      {status?.count === "0" && isList ? <FirstReport status={status} /> : <View key={path()} />}
    </>
  );
}

function signOut(): void {
  setToken(null);
  location.reload();
}

export function App(): JSX.Element {
  useLocation();
  const [signedIn, setSignedIn] = useState(true);
  useLayoutEffect(() => addEventListener(SIGNED_OUT, () => setSignedIn(false)), []);
  const current = (name: string) => (route().section === name ? "page" : undefined);
  return (
    <>
      <header class="top">
        <a class="brand" href={link("/")}>
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <path d="M4 21V10a8 8 0 0 1 16 0v11h2v2H2v-2z" />
            <path class="lines" d="M8.5 10h7M8.5 13.5h5M8.5 17h7" />
          </svg>
          Epitaph
        </a>
        {signedIn && (
          <nav aria-label="Views">
            <a href={searchLink("/")} aria-current={current("groups")}>
              Groups
            </a>
            <a href={searchLink("/reports")} aria-current={current("reports")}>
              Reports
            </a>
            <a href={searchLink("/fleet")} aria-current={current("fleet")}>
              Fleet
            </a>
          </nav>
        )}
        <span class="grow" />
        {signedIn && hasToken() && (
          <button class="quiet" onClick={signOut}>
            Sign out
          </button>
        )}
        <button
          class="quiet"
          onClick={toggleTheme}
          aria-label="Switch between light and dark"
          title="Light or dark"
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
            <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
          </svg>
        </button>
      </header>
      <main>{signedIn ? <Content /> : <SignIn done={() => setSignedIn(true)} />}</main>
    </>
  );
}
