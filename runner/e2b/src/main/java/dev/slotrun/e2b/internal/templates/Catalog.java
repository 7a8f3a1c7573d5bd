package dev.slotrun.e2b.internal.templates;

import static dev.slotrun.database.Database.Durability.DEFERRED;
import static dev.slotrun.database.Database.Durability.SYNCED;

import dev.slotrun.database.Database;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** The stored templates, their builds and their tags. */
public final class Catalog {
    private static final int MAX_TEMPLATES = 1000;
    private static final int MAX_TAGS = 1000;
    private static final int MAX_WAITING = 32;
    private static final int KEPT_WITHOUT_TAG = 10;

    private final Database database;

    /** {@code spawnedAt} is 0 before its first sandbox. */
    public record Template(
            String id, String owner, String name, long createdAt, int builds, long spawns, long spawnedAt) {}

    public record Tag(String name, String build, long time) {}

    Catalog(Database database) {
        this.database = database;
    }

    public List<Template> templates(String owner) {
        return templatesWhere("owner = ?", owner);
    }

    /** Another owner's template looks like none at all. */
    public Optional<Template> find(String owner, String idOrName) {
        return templatesWhere(
                        "owner = ?1 AND ?2 IN (id, name) ORDER BY id = ?2 DESC",
                        owner,
                        Name.parse(idOrName).template())
                .stream()
                .findFirst();
    }

    public Template owned(String owner, String idOrName) {
        return find(owner, idOrName).orElseThrow(() -> Refusals.notFound("template %.200s".formatted(idOrName)));
    }

    Optional<Template> withId(String id) {
        return templatesWhere("id = ?", id).stream().findFirst();
    }

    private List<Template> templatesWhere(String condition, Object... values) {
        return database.query(
                "SELECT id, owner, name, time, builds, spawns, spawned FROM templates WHERE " + condition,
                row -> new Template(
                        row.getString(1),
                        row.getString(2),
                        row.getString(3),
                        row.getLong(4),
                        row.getInt(5),
                        row.getLong(6),
                        row.getLong(7)),
                values);
    }

    /** Newest first. */
    public List<BuildRecord> builds(Template template) {
        return buildsWhere("template = ? ORDER BY rowid DESC", template.id());
    }

    public BuildRecord build(Template template, String id) {
        return buildsWhere("template = ? AND id = ?", template.id(), id).stream()
                .findFirst()
                .orElseThrow(() -> Refusals.notFound("build %.200s".formatted(id)));
    }

    /** The ready build that has this tag, or this id. */
    public Optional<BuildRecord> tagged(Template template, String tag) {
        String condition =
                "template = ?1 AND (id = ?2 OR id = (SELECT build FROM tags WHERE template = ?1 AND name = ?2))";
        return buildsWhere(condition, template.id(), tag).stream()
                .filter(build -> build.result() != null)
                .findFirst();
    }

    List<BuildRecord> withStatus(BuildRecord.Status status) {
        return buildsWhere("record ->> 'status' = ?", status.name());
    }

    private List<BuildRecord> buildsWhere(String condition, Object... values) {
        return database.query(
                "SELECT record FROM builds WHERE " + condition,
                row -> Wire.JSON.readValue(row.getString(1), BuildRecord.class),
                values);
    }

    /** Adds a build that waits for its recipe, and the template if that is new. */
    BuildRecord addBuild(String owner, String name, List<String> tags, E2bSettings.Size size) {
        return database.transaction(SYNCED, () -> {
            long now = System.currentTimeMillis();
            Template template = find(owner, name).orElseGet(() -> addTemplate(owner, name, now));
            if (buildsWhere("template = ? AND record ->> 'status' = 'WAITING'", template.id())
                            .size()
                    >= MAX_WAITING) {
                throw Refusals.of(
                        "resource_exhausted",
                        "%d builds of %s were requested and not started; wait an hour, or delete the template"
                                .formatted(MAX_WAITING, name));
            }
            var build = new BuildRecord(
                    UUID.randomUUID().toString(),
                    template.id(),
                    tags,
                    size,
                    BuildRecord.Status.WAITING,
                    now,
                    now,
                    null,
                    null);
            database.update("INSERT INTO builds VALUES (?, ?, ?)", build.id(), template.id(), Wire.text(build));
            database.update("UPDATE templates SET builds = builds + 1 WHERE id = ?", template.id());
            return build;
        });
    }

    private Template addTemplate(String owner, String name, long now) {
        if (templates(owner).size() >= MAX_TEMPLATES) {
            throw Refusals.of("resource_exhausted", "this key has " + MAX_TEMPLATES + " templates; delete one");
        }
        String id = "tpl" + Wire.randomHex(10);
        database.update("INSERT INTO templates (id, owner, name, time) VALUES (?, ?, ?, ?)", id, owner, name, now);
        return new Template(id, owner, name, now, 0, 0, 0);
    }

    /** A ready one takes its tags in the same step. Nothing happens if its template was deleted. */
    void save(BuildRecord build) {
        database.transaction(SYNCED, () -> {
            int found = database.update("UPDATE builds SET record = ? WHERE id = ?", Wire.text(build), build.id());
            if (found > 0 && build.result() != null) {
                moveTags(build, build.tags());
            }
            return database.update("""
                    DELETE FROM builds WHERE id IN (
                        SELECT id FROM builds WHERE template = ? AND record ->> 'status' IN ('READY', 'ERROR')
                        AND id NOT IN (SELECT build FROM tags) ORDER BY record ->> 'updatedAt' DESC LIMIT -1 OFFSET ?)""", build.template(), KEPT_WITHOUT_TAG);
        });
    }

    public List<Tag> tags(Template template) {
        return database.query(
                "SELECT name, build, time FROM tags WHERE template = ? ORDER BY time DESC, name",
                row -> new Tag(row.getString(1), row.getString(2), row.getLong(3)),
                template.id());
    }

    /** Gives the build that {@code target} stands for these tags too, and returns them. */
    public List<Tag> assignTags(String owner, Name target, List<String> given) {
        List<String> tags = Name.tags(given);
        if (tags.isEmpty()) {
            throw Refusals.invalid("tags is empty; name at least one");
        }
        return database.transaction(SYNCED, () -> {
            Template template = owned(owner, target.template());
            BuildRecord build = tagged(template, target.tagOrDefault())
                    .orElseThrow(() -> Refusals.notFound(
                            "the tag %.200s of %s".formatted(target.tagOrDefault(), template.name())));
            moveTags(build, tags);
            return tags.stream()
                    .map(tag -> new Tag(tag, build.id(), System.currentTimeMillis()))
                    .toList();
        });
    }

    private void moveTags(BuildRecord build, List<String> tags) {
        for (String tag : tags) {
            database.update(
                    "INSERT OR REPLACE INTO tags VALUES (?, ?, ?, ?)",
                    build.template(),
                    tag,
                    build.id(),
                    System.currentTimeMillis());
        }
        if (database.query("SELECT 1 FROM tags WHERE template = ?", _ -> 1, build.template())
                        .size()
                > MAX_TAGS) {
            throw Refusals.of("resource_exhausted", "the template has " + MAX_TAGS + " tags; remove some");
        }
    }

    public void removeTags(String owner, Name name, List<String> given) {
        List<String> tags = Name.tags(given);
        if (tags.isEmpty() || !name.tag().isEmpty()) {
            throw Refusals.invalid("send the template's name without a tag, and at least one tag in tags");
        } else if (tags.contains(Name.DEFAULT_TAG)) {
            throw Refusals.invalid(
                    "the tag default cannot be removed; move it to another build, or delete the template");
        }
        String id = owned(owner, name.template()).id();
        database.commit(
                SYNCED,
                "DELETE FROM tags WHERE template = ? AND name IN (SELECT value FROM json_each(?))",
                id,
                Wire.text(tags));
    }

    void countSpawn(String id) {
        database.commit(
                DEFERRED,
                "UPDATE templates SET spawns = spawns + 1, spawned = ? WHERE id = ?",
                System.currentTimeMillis(),
                id);
    }

    /** With its builds, logs, tags and cached layers. */
    void delete(Template template) {
        database.commit(SYNCED, "DELETE FROM templates WHERE id = ?", template.id());
    }
}
