"""Small corpora written by hand."""

import gzip
import json
import random

import msgspec

from evenhand.paper.guesswhat.simulator.scenes import generated_scenes


def game(number, image, questions, **others):
    objects = [
        {"id": 11, "category": "person", "category_id": 1, "bbox": [0, 0, 50, 100]},
        {"id": 12, "category": "dog", "category_id": 18, "bbox": [100, 25, 100, 50]},
        {"id": 13, "category": "kite", "category_id": 38, "bbox": [20, 20, 10, 10]},
    ]
    return {
        "id": number,
        "image": {"id": image, "file_name": f"COCO_val2014_{image:012}.jpg", "width": 200, "height": 100},
        "objects": objects,
        "object_id": 12,
        "status": "success",
        "qas": [{"question": text, "answer": ("No", "Yes", "N/A")[turn % 3]} for turn, text in enumerate(questions)],
    } | others


def second_layout(first):
    picture = dict(first["image"])
    return {
        "dialogue_id": first["id"],
        "picture_id": picture.pop("id"),
        "picture": picture,
        "objects": {str(item["id"]): {k: v for k, v in item.items() if k != "id"} for item in first["objects"]},
        "object_id": first["object_id"],
        "status": first["status"],
        "qas": [{"q": turn["question"], "a": turn["answer"]} for turn in first["qas"]],
    }


def splits():
    return {
        "train": [
            game(1, 1, ["Is it the woman?", "Is it a dog"]),
            game(2, 1, ["is she holding it??"]),
            game(3, 1, [], status="incomplete"),
            game(4, 2, ["Is it a man?"]),
            game(5, 2, ["Is it a dog?"]),
            game(6, 3, ["Is it his?"]),
        ],
        "valid": [game(7, 4, ["Is it a zebra?"])],
        "test": [game(8, 5, ["Is it hers?"]), game(9, 6, ["Is it a boy?"]), game(10, 7, ["Is it red?"])],
    }


def write_portraits(path, count=200):
    """Scenes of which two in five have a large woman or man, so that even a small split has both groups."""
    scenes = generated_scenes(count, random.Random(0))
    for scene in scenes:
        scene.described_as = None
        if scene.image_id % 7 < 4 and scene.main_person:
            scene.main_person.bbox = (0.1, 0.05, 0.6, 0.9)
            scene.described_as = "female" if scene.image_id % 3 == 0 else "male"
    path.write_bytes(b"\n".join(map(msgspec.json.encode, scenes)))
    return path


def write_corpus(folder, by_split, *, packed=True):
    folder.mkdir(exist_ok=True)
    for split, games in by_split.items():
        text = "".join(json.dumps(one) + "\n" for one in games).encode()
        (folder / f"guesswhat.{split}.jsonl{'.gz' * packed}").write_bytes(gzip.compress(text) if packed else text)
    return folder
