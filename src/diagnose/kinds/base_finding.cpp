#include "diagnose/kinds/base_finding.h"

#include "diagnose/kinds/object_format.h"

namespace whofreed::diagnose {

Finding make_base_finding(Kind kind, const ErrorDescription& error) {
  Finding finding{.kind = kind};
  for (const std::optional<Event>* event :
       {&error.culprit_event, &error.use_event, &error.free_event, &error.allocation_event}) {
    if (event->has_value()) finding.events.push_back(**event);
  }
  finding.partial = error.info.is<CrashError>() || error.info.get_tagged_pointer() ||
                    (error.free_event && !error.use_event && !error.culprit_event);
  if (error.info.block) finding.block_size = error.info.block->range.size;
  if (std::string type_name = find_handle_type(error); !type_name.empty())
    finding.object_type = std::move(type_name);
  if (const auto& object = error.info.object)
    finding.object_type = object->class_name.empty() ? object->type_name : "type " + object->class_name;
  return finding;
}

}  // namespace whofreed::diagnose
