package dev.slotrun.e2b.internal.control;

import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.templates.BuildRecord;
import dev.slotrun.e2b.internal.templates.Catalog;
import dev.slotrun.e2b.internal.templates.Name;
import dev.slotrun.e2b.internal.templates.Templates;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The control plane's routes that list, tag and delete templates. */
record TemplateRoutes(Templates templates, Catalog catalog, Storage storage) {

    void addTo(ControlPlane routes) {
        routes.show(
                "/templates/aliases/{name}",
                exchange -> Map.of(
                        "templateID",
                        templates.origins().idOf(exchange.user(), exchange.pathParameter("name")),
                        "public",
                        false));
        routes.add("POST", "/templates/tags", this::assignTags);
        routes.add("DELETE", "/templates/tags", this::removeTags);
        routes.add("DELETE", "/templates/{id}", this::delete);
        routes.show("/templates/{id}/tags", this::listTags);
        routes.show("/templates/{id}/builds", this::listBuilds, "limit", "nextToken", "statuses", "tags");
        routes.show(
                "/templates",
                exchange -> catalog.templates(exchange.user()).stream()
                        .map(this::view)
                        .toList());
        routes.show("/v2/templates", this::list, "limit", "nextToken");
        routes.show("/v2/templates/{id}", exchange -> view(templateOf(exchange)));
    }

    private Catalog.Template templateOf(Exchange exchange) {
        return catalog.owned(exchange.user(), exchange.pathParameter("id"));
    }

    private void assignTags(Exchange exchange) throws IOException {
        Fields body = Wire.fields(exchange);
        Name target = Name.parse(body.requiredText("target"));
        List<String> wanted = body.texts("tags");
        body.refuseOthers();
        List<Catalog.Tag> tags = catalog.assignTags(exchange.user(), target, wanted);
        Wire.reply(
                exchange,
                201,
                Map.of(
                        "buildID",
                        tags.getFirst().build(),
                        "tags",
                        tags.stream().map(Catalog.Tag::name).toList()));
    }

    private void removeTags(Exchange exchange) {
        Fields body = Wire.fields(exchange);
        Name name = Name.parse(body.requiredText("name"));
        List<String> tags = body.texts("tags");
        body.refuseOthers();
        catalog.removeTags(exchange.user(), name, tags);
        exchange.sendEmpty(204);
    }

    /** The clients delete snapshots here too. */
    private void delete(Exchange exchange) {
        String id = exchange.pathParameter("id");
        if (id.contains(":")) {
            throw Refusals.invalid(
                    "a template is deleted with all of its tags; leave the tag out, or remove that alone");
        }
        if (storage.snapshot(exchange.user(), id).isPresent()) {
            storage.deleteSnapshot(exchange.user(), id);
        } else {
            templates.delete(templateOf(exchange));
        }
        exchange.sendEmpty(204);
    }

    private Object listTags(Exchange exchange) {
        return catalog.tags(templateOf(exchange)).stream()
                .map(tag -> Map.of("tag", tag.name(), "buildID", tag.build(), "createdAt", Wire.time(tag.time())))
                .toList();
    }

    private Object list(Exchange exchange) {
        Stream<Catalog.Template> all = catalog.templates(exchange.user()).stream();
        return ControlPlane.page(exchange, all, one -> ControlPlane.pageKey(one.createdAt(), one.id()), false).stream()
                .map(this::view)
                .toList();
    }

    private Object listBuilds(Exchange exchange) {
        Catalog.Template template = templateOf(exchange);
        Map<String, List<String>> tags = catalog.tags(template).stream()
                .collect(Collectors.groupingBy(
                        Catalog.Tag::build, Collectors.mapping(Catalog.Tag::name, Collectors.toList())));
        List<String> statuses = exchange.query().list("statuses");
        List<String> wanted = exchange.query().list("tags");
        Stream<BuildRecord> found = catalog.builds(template).stream()
                .filter(build ->
                        statuses.isEmpty() || statuses.contains(build.status().word()))
                .filter(build ->
                        wanted.isEmpty() || !Collections.disjoint(wanted, tags.getOrDefault(build.id(), List.of())));
        return ControlPlane.page(
                        exchange,
                        found,
                        one -> ControlPlane.pageKey(one.createdAt(), one.id().replace("-", "")),
                        false)
                .stream()
                .map(build -> {
                    Map<String, Object> view = view(build);
                    view.put("tags", tags.getOrDefault(build.id(), List.of()));
                    return view;
                })
                .toList();
    }

    /** It shows the build that has the default tag, or else the newest. */
    private Map<String, Object> view(Catalog.Template template) {
        Optional<BuildRecord> usual = catalog.tagged(template, Name.DEFAULT_TAG);
        BuildRecord shown = usual.or(() -> catalog.builds(template).stream().findFirst())
                .orElseThrow(() -> Refusals.notFound("template " + template.name()));
        Map<String, Object> view = view(shown);
        view.keySet().removeAll(Set.of("status", "finishedAt"));
        view.putAll(Map.of(
                "templateID", template.id(), "names", List.of(template.name()), "aliases", List.of(template.name())));
        view.putAll(Map.of(
                "public",
                false,
                "isDefault",
                false,
                "buildStatus",
                shown.status().word()));
        view.putAll(Map.of("createdAt", Wire.time(template.createdAt()), "createdBy", Wire.JSON.nullNode()));
        view.putAll(Map.of("buildCount", template.builds(), "spawnCount", template.spawns()));
        view.put("lastSpawnedAt", template.spawns() == 0 ? Wire.JSON.nullNode() : Wire.time(template.spawnedAt()));
        usual.ifPresent(build -> view.put("defaultBuild", view(build)));
        return view;
    }

    private static Map<String, Object> view(BuildRecord build) {
        Map<String, Object> view = JsonText.object(
                "buildID", build.id(), "status", build.status().word(), "envdVersion", Views.ENVD_VERSION);
        view.putAll(Map.of("createdAt", Wire.time(build.createdAt()), "updatedAt", Wire.time(build.updatedAt())));
        view.putAll(Map.of(
                "cpuCount",
                build.size().cpus(),
                "memoryMB",
                build.size().memoryMb(),
                "diskSizeMB",
                build.size().diskMb()));
        if (build.status().isFinal()) {
            view.put("finishedAt", Wire.time(build.updatedAt()));
        }
        return view;
    }
}
