//! Houses and episodes made from a seed, of about the size of TDW-MAT's.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{CELL_SIZE, Floor, Item, Point, Room};

const KINDS: [&str; 6] = [
    "Bedroom",
    "Kitchen",
    "Office",
    "Livingroom",
    "Livingroom",
    "Livingroom",
];

/// A task's name, its containers, and its targets with the kind of room that each is found in.
type Theme = (
    &'static str,
    [&'static str; 2],
    [(&'static str, &'static str); 4],
);
const THEMES: [Theme; 2] = [
    (
        "food",
        ["tray", "bowl"],
        [
            ("roll", "Kitchen"),
            ("cheese", "Kitchen"),
            ("pear", "Livingroom"),
            ("plum", "Livingroom"),
        ],
    ),
    (
        "stuff",
        ["box", "basket"],
        [
            ("ruler", "Office"),
            ("stapler", "Office"),
            ("wallet", "Livingroom"),
            ("watch", "Livingroom"),
        ],
    ),
];

pub struct Generated {
    pub floor: Floor,
    pub start: Point,
    /// Each task's name, targets and containers.
    pub tasks: [(&'static str, Vec<Item>, Vec<Item>); 2],
}

/// Six rooms in two rows, with ten targets and `containers` containers for each task.
pub fn generate(seed: u64, containers: usize) -> Generated {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    // Where the walls stand.
    let mut walls = |count: usize, sizes: std::ops::Range<usize>| {
        (0..count).fold(vec![0], |walls, index| {
            [
                &walls[..],
                &[walls[index] + random.random_range(sizes.clone())],
            ]
            .concat()
        })
    };
    let (columns, rows) = (walls(3, 11..16), walls(2, 10..13));
    let mut grid = vec![vec![b'#'; columns[3] + 1]; rows[2] + 1];
    let spans = [0, 1, 2, 3, 4, 5].map(|room| {
        [
            columns[room % 3] + 1..columns[room % 3 + 1],
            rows[room / 3] + 1..rows[room / 3 + 1],
        ]
    });
    for [xs, zs] in spans.clone() {
        zs.clone().for_each(|z| grid[z][xs.clone()].fill(b'.'));
        for _ in 0..4 {
            let (x, z) = (
                random.random_range(xs.start..xs.end - 2),
                random.random_range(zs.start..zs.end - 1),
            );
            grid[z..z + 2]
                .iter_mut()
                .for_each(|row| row[x..x + 3].fill(b'o'));
        }
    }
    // Doors are opened at random until all rooms are joined.
    let (mut doors, mut parts) = (
        [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)],
        [0, 1, 2, 3, 4, 5],
    );
    doors.shuffle(random);
    for (a, b) in doors {
        let ([xs, zs], joined) = (&spans[a], [parts[a], parts[b]]);
        if joined[0] != joined[1] {
            parts = parts.map(|part| if part == joined[1] { joined[0] } else { part });
            let (x, z) = (
                random.random_range(xs.start..xs.end - 1),
                random.random_range(zs.start..zs.end - 1),
            );
            let cells = if b == a + 1 {
                [(xs.end, z), (xs.end, z + 1)]
            } else {
                [(x, zs.end), (x + 1, zs.end)]
            };
            cells.into_iter().for_each(|(x, z)| grid[z][x] = b'.');
        }
    }
    let mut kinds = KINDS;
    kinds.shuffle(random);
    let edge = |cell: usize| (cell as f64 - 0.5) * CELL_SIZE;
    let room = |([xs, zs], kind): (&[std::ops::Range<usize>; 2], &str)| Room {
        kind: Some(kind.into()),
        min: [edge(xs.start), edge(zs.start)],
        max: [edge(xs.end), edge(zs.end)],
    };
    let rooms: Vec<_> = spans.iter().zip(kinds).map(room).collect();
    let spot = |kind: &str, random: &mut ChaCha8Rng| {
        let fitting: Vec<_> = rooms
            .iter()
            .filter(|room| room.kind.as_deref() == Some(kind))
            .collect();
        let room = fitting[random.random_range(0..fitting.len())];
        [0, 1].map(|axis| {
            (random.random_range(room.min[axis] + 0.3..room.max[axis] - 0.3) * 100.0).round()
                / 100.0
        })
    };
    let tasks = THEMES.map(|(task, boxes, targets)| {
        let mut item = |id: usize, choices: &[(&str, &str)]| {
            let (name, kind) = choices.choose(random).copied().unwrap_or_default();
            Item {
                id: 101 + id as u32,
                name: name.into(),
                position: spot(kind, random),
            }
        };
        let boxes = [(boxes[0], targets[0].1), (boxes[1], "Livingroom")];
        let targets = (0..10).map(|id| item(id, &targets)).collect();
        (
            task,
            targets,
            (10..10 + containers).map(|id| item(id, &boxes)).collect(),
        )
    });
    let (bed, start) = (
        spot("Bedroom", random),
        spot(KINDS[random.random_range(0..6)], random),
    );
    let grid = grid
        .into_iter()
        .map(|row| row.into_iter().map(char::from).collect())
        .collect();
    Generated {
        floor: Floor {
            origin: [0.0; 2],
            grid,
            rooms,
            bed,
        },
        start,
        tasks,
    }
}
