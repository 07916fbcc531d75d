//! The page and the figures.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use tempfile::TempDir;

use super::{json, refused, workplace};

const TASK: &str = "</script><img src=x onerror=document.title='hit'> & \"q\"";

/// A run with a tree and one with a route, and their page.
fn reported() -> TempDir {
    let place = workplace();
    let suite = format!(
        "houses = ['hut']\n[[tasks]]\nname = {}\ngoals = ['lamp is on']",
        serde_json::json!(TASK)
    );
    fs::write(place.path().join("<b>.toml"), suite).unwrap();
    json(
        place.path(),
        "eval --suite <b>.toml --method tree --model . -n 3 --max-tokens 60 --prompts . --out house",
    );
    json(
        place.path(),
        "eval --suite transport --only test-0[01]* --method greedy,qd --frames 300 --model . --out carry",
    );
    json(
        place.path(),
        "report house carry --html page.html --figures figures --episode *",
    );
    place
}

#[test]
fn figures_are_written_and_text_stays_text() {
    let place = reported();
    let names = fs::read_dir(place.path().join("figures"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.collect();
    let ends = [
        "success-billed-set-2.svg",
        "samples-sr-set-1.svg",
        "archive-1.svg",
        ".tree-1.svg",
        ".tree-1.dot",
        ".route.svg",
    ];
    assert_eq!(
        ends.map(|end| names.iter().filter(|name| name.ends_with(end)).count()),
        [1, 1, 1, 1, 1, 4]
    );
    let read = |name: &str| fs::read_to_string(place.path().join(name)).unwrap();
    let tree = read(&format!(
        "figures/{}",
        names
            .iter()
            .find(|name| name.ends_with("tree-1.svg"))
            .unwrap()
    ));
    assert!(
        tree.contains("&lt;/script&gt;")
            && !read("page.html").contains("<b>,")
            && !read("page.html").contains("https:")
    );
    refused(
        place.path(),
        "report house --html hut.toml",
        1,
        "is not the page of a report",
    );
}

#[test]
fn a_report_replaces_only_what_a_report_wrote() {
    let place = workplace();
    let folder = place.path();
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let eval = "eval --suite transport --only test-00* --frames 100";
    json(folder, &format!("{eval} --method greedy --out first"));
    json(folder, &format!("{eval} --method rhp --out second"));
    fs::write(folder.join("index.html"), "<title>Mine</title>").unwrap();
    refused(
        folder,
        "report first --html index.html",
        1,
        "not the page of a report",
    );
    assert_eq!(read("index.html"), "<title>Mine</title>");
    json(folder, "report first --html page.html");
    fs::set_permissions(folder.join("page.html"), fs::Permissions::from_mode(0o600)).unwrap();
    json(folder, "report second --html page.html");
    let mode = folder.join("page.html").metadata().unwrap().mode();
    assert!(mode & 0o777 == 0o600 && read("page.html").contains("<td>rhp"));

    std::os::unix::fs::symlink("linked.html", folder.join("link.html")).unwrap();
    for (run, method) in [("first", "<td>greedy"), ("second", "<td>rhp")] {
        json(folder, &format!("report {run} --html link.html"));
        assert!(folder.join("link.html").is_symlink() && read("linked.html").contains(method));
    }

    let routes = || {
        let files = fs::read_dir(folder.join("figures")).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let routes = names.filter(|name| name.ends_with("route.svg"));
        routes.collect::<Vec<_>>().concat()
    };
    json(folder, "report first --figures figures --episode *");
    json(folder, "report first --figures figures");
    assert!(routes().contains("greedy"));
    fs::write(folder.join("figures/mine.svg"), "mine").unwrap();
    json(folder, "report second --figures figures --episode *");
    assert!(routes().contains("rhp") && !routes().contains("greedy"));
    fs::write(folder.join("figures/success-billed.svg"), "edited").unwrap();
    refused(
        folder,
        "report first --figures figures",
        1,
        "success-billed.svg exists",
    );
    assert_eq!(
        [read("figures/mine.svg"), read("figures/success-billed.svg")],
        ["mine", "edited"]
    );
}

/// Looks at the page as a reader would, and leaves what it saw in the title.
const READER: &str = r##"<script type="module">
const $ = (selector) => document.querySelector(selector);
const until = async (selector) => { while (!$(selector)) await new Promise((done) => setTimeout(done, 5)); return $(selector); };
const choose = (name, value) => { $("#filter").elements[name].value = value; $("#filter").dispatchEvent(new Event("input")); };
const seen = [(await until("#episode h3")).textContent, $("#count").textContent, !!$(".tree details"), $("#episode pre").textContent.includes("Plan.")];
seen.push($(".goals .failed").textContent.startsWith("missed: lamp"));
choose("kind", "targets left");
const route = await until("#episode img");
seen.push($("#count").textContent, route.src.startsWith("data:image/svg"), document.querySelectorAll("dl:not([hidden])").length);
choose("text", "TEST-01");
seen.push($("#count").textContent, document.title.includes("hit"));
document.title = encodeURIComponent(JSON.stringify(seen));
</script>"##;

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_in_a_browser() {
    let place = reported();
    let page = place.path().join("page.html");
    fs::write(&page, fs::read_to_string(&page).unwrap() + READER).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    chromium.args((page.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!(
        "--user-data-dir={}",
        place.path().join("profile").display()
    ));
    let dom = chromium
        .args(["--virtual-time-budget=60000", "--dump-dom"])
        .arg(&page)
        .output()
        .unwrap()
        .stdout;
    let seen = serde_json::json!([
        TASK,
        "5 of 5 episodes",
        true,
        true,
        true,
        "4 of 5 episodes",
        true,
        1,
        "2 of 5 episodes",
        false
    ]);
    let encode = |c: char| {
        if c.is_alphanumeric() || "-_.'".contains(c) {
            c.to_string()
        } else {
            format!("%{:02X}", c as u8)
        }
    };
    let dom = String::from_utf8(dom).unwrap();
    let title = dom
        .split(['<', '>'])
        .skip_while(|part| *part != "title")
        .nth(1);
    assert_eq!(
        title,
        Some(&seen.to_string().chars().map(encode).collect::<String>()[..])
    );
}
