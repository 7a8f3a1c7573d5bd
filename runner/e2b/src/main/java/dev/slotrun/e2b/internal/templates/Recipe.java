package dev.slotrun.e2b.internal.templates;

import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.Fields;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What a build is to do. It starts from {@code image} if there is one, and else from {@code template}. */
record Recipe(String template, @Nullable ImageName image, List<Step> steps, String start, String ready, boolean force) {
    private static final Pattern BASE_IMAGE = Pattern.compile("(docker\\.io/)?e2bdev/base(:latest)?");
    private static final String DEFAULT_READY = "sleep 20";

    static Recipe parse(Fields body) {
        String template = body.text("fromTemplate", "");
        String image = body.text("fromImage", "");
        if (template.isEmpty() == image.isEmpty()) {
            throw Refusals.invalid("a build starts from fromImage or from fromTemplate; send one of them");
        }
        Fields registry = body.object("fromImageRegistry");
        ImageName pulled =
                image.isEmpty() || BASE_IMAGE.matcher(image).matches() ? null : ImageName.parse(image, registry);
        Recipe recipe = new Recipe(
                template,
                pulled,
                body.objects("steps").stream().map(Step::parse).toList(),
                body.text("startCmd", ""),
                body.text("readyCmd", ""),
                body.flag("force", false));
        List.of(body, registry).forEach(Fields::refuseOthers);
        return recipe;
    }

    /** The base's own commands hold, unless either is given. */
    Setup withCommands(Setup inherited) {
        if (start.isEmpty() && ready.isEmpty()) {
            return inherited;
        }
        return inherited.withCommands(start, ready.isEmpty() ? DEFAULT_READY : ready);
    }
}
