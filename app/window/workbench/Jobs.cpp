#include "app/window/workbench/Jobs.h"

#include "views/QtPaths.h"

namespace passlens::app {

Jobs::Jobs(QWidget& window, Document& document, Actions& actions) : window_(window), document_(document) {
  addCancellable([this] { return document_.canCancel(); },
                 [this] {
                   document_.cancel();
                   document_.cancelSaving();
                 });
  add(exportJob_);
  const auto canCancel = [this] {
    return std::ranges::any_of(cancellables_, [](const Cancellable& work) { return work.isBusy(); });
  };
  actions.add("cancel", "&Cancel", {Qt::CTRL | Qt::Key_Period}, [this] { cancelAll(); }, canCancel);
  connect(this, &Jobs::changed, &actions, &Actions::update);
}

void Jobs::add(views::Job& job) {
  addCancellable([&job] { return job.isBusy(); }, [&job] { job.cancel(); });
  connect(&job, &views::Job::failed, &document_, &Document::failed);
  connect(&job, &views::Job::busyChanged, this, &Jobs::changed, Qt::UniqueConnection);
}

void Jobs::addCancellable(std::function<bool()> isBusy, std::function<void()> cancel) {
  cancellables_.push_back({std::move(isBusy), std::move(cancel)});
}

void Jobs::followNewJobs() {
  for (const views::Job* job : window_.findChildren<views::Job*>())
    connect(job, &views::Job::busyChanged, this, &Jobs::changed, Qt::UniqueConnection);
  Q_EMIT changed();
}

void Jobs::cancelAll() {
  for (const Cancellable& work : cancellables_) work.cancel();
}

void Jobs::exportTo(const QString& file, const Writer& write) {
  if (exportJob_.isBusy()) {
    Q_EMIT document_.failed("Another file is still being exported. Wait for it, or cancel it, and export again.");
    return;
  }
  exportJob_.start([this, file, write](const std::stop_token& stop) {
    write(views::toPath(file), stop);
    return [this, file] { Q_EMIT document_.noted("Exported " + file); };
  });
}

QStringList Jobs::activities() const {
  QStringList list;
  for (const views::Job* job : window_.findChildren<views::Job*>()) {
    if (job->isBusy()) list += job->activity();
  }
  return list;
}

bool Jobs::isWriting() const {
  return std::ranges::any_of(activities(), [](const QString& activity) {
    return activity.startsWith("Saving") || activity.startsWith("Exporting");
  });
}

}  // namespace passlens::app
