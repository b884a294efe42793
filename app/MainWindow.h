#pragma once

#include <QMainWindow>

#include "app/Document.h"

class QDockWidget;
class QLabel;
class QProgressBar;
class QTabWidget;

namespace passlens::views {
class BackendsPanel;
class ChartPanel;
class GraphPane;
class Inspector;
class RunPanel;
class TablePanel;
class TimelinePanel;
class ValuesPanel;
class WelcomePage;
}  // namespace passlens::views

namespace passlens::app {

/// So that an ampersand is shown as one.
inline QString menuText(QString text) { return text.replace('&', "&&"); }

/// Joins one Document to the views, which know nothing of each other.
class MainWindow : public QMainWindow {
  Q_OBJECT

public:
  /// Whether it reads and writes the user's settings: theme, places of docks, recent files.
  enum class Memory { Keep, None };

  using Writer = std::function<void(const std::filesystem::path&, const std::stop_token&)>;

  static constexpr QSize kUsualSize{1480, 940};
  static constexpr int kMostFilesAtOnce = 16;

  /// The file, if any, is read while the window is being built.
  explicit MainWindow(Memory memory, const QString& file = {});
  ~MainWindow() override;

  Document& document() { return document_; }
  views::GraphPane& graph() const { return *graph_; }
  views::RunPanel& runPanel() const { return *runPanel_; }

  /// Each holds one model.
  static QList<MainWindow*> openWindows();
  /// Shows another window, which deletes itself when it is closed. The file may be empty.
  MainWindow& openWindow(const QString& file = {});
  /// One file replaces the model. Of several, each gets a window unless it has one, starting with this if it is empty.
  void openFiles(const QStringList& files);
  /// A little below and to the right of it, and no larger.
  void placeAfter(const QWidget& other);

  /// The tabs below the graph, by their titles in lower case.
  static QStringList panelNames();
  void showPanel(const QString& name);
  void setDark(bool dark);
  void run();

  /// What is still being worked out; empty when all that is on view is complete.
  QStringList activities() const;
  /// The message in the banner, if it is showing one.
  QString problem() const;
  void showProblem(const QString& message);

  /// An entry of the Tools menu, by default enabled while a model is shown. An Error from `act` goes to the banner.
  QAction* addToolAction(const char* name, const QString& text, const QList<QKeySequence>& keys,
                         const std::function<void()>& act, const std::function<bool()>& isEnabled = {});
  /// Cancel stops it, and its failures go to the banner. It must descend from the window, and be added with its tool.
  void addToolJob(views::Job& job);
  /// Writes the file on another thread, and tells the user. The window waits for that before it closes.
  void exportTo(const QString& file, const Writer& write);
  /// Brings it to the front of the tabs below the graph, which own it from the first call on.
  void showToolPanel(QWidget* panel, const QString& title);

protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;

private:
  // In MainWindowFiles.cpp.
  void chooseModels();
  void addWindowList(QMenu* menu);
  QStringList recentFiles() const;
  void setRecentFiles(QStringList files);
  void fillRecentMenu(QMenu* menu);
  bool isWriting() const;

  // In MainWindowMenus.cpp.
  QAction* makeAction(const char* name, const QString& text, const QList<QKeySequence>& keys,
                      const std::function<void()>& act);
  void makeActions();
  void makeFileMenu();
  void makeOtherMenus();
  void updateActions();
  void cancelAll();
  void chooseWhereToSave();
  void chooseWhereToExport();
  void chooseWhereToTrace();
  void offerExportOf(QWidget* chart);

  // In MainWindowDebugging.cpp.
  void makeDebugMenu();
  void makeBreakpointActions(QMenu* menu);
  /// It sets or clears the breakpoint that `target` gives, which is asked only while a model is open.
  QAction* makeBreakpointAction(const char* name, const QString& idleText, const QList<QKeySequence>& keys,
                                const std::function<std::optional<engine::Breakpoint>()>& target);
  void makeStepActions(QMenu* menu);
  void fillExamplesMenu(QMenu* menu);
  void askForBreakpoint();
  void editPipeline(const QString& offered);
  void choosePlugin();
  void withRequest(void (Document::*act)(const engine::RunRequest&));
  std::pair<const Module*, InstrId> selectedInstr() const;
  void showSettings();

  // In MainWindowLowering.cpp.
  void makeLoweringMenu();
  QList<QAction*> makeOverrideActions();
  void listDevices(QMenu* menu);
  void loadPartition(const QString& file);

  void makeCentre();
  void makeDocks();
  QWidget* makePanel(const QString& name);
  void choosePipeline(const QString& pipeline);
  void connectViews();
  void showFile();
  void showSnapshot();
  void showSelection();
  void showRun();
  void showActivity();
  void showLoweredStage();
  void listModule();
  void setDocksShown(bool shown);
  void resetDocks();
  /// Follows all jobs below the window, also those of panels that were added late.
  void watchJobs();
  void followJobs();

  Memory memory_;
  Document document_{this};
  ModuleId listedModule_;
  engine::SharedSnapshot shown_;
  bool panelWasChosen_ = false;
  bool closesWhenWritten_ = false;
  bool showsDocks_ = false;  ///< They are hidden while nothing is open.
  QByteArray dockState_;     ///< As they were last on view. Empty if they never were.
  QTimer activityDelay_;
  views::Job exportJob_{this, "Exporting"};
  views::Job devicesJob_{this, "Listing Vulkan devices"};

  QAction *open_ = nullptr, *back_ = nullptr, *forward_ = nullptr, *run_ = nullptr, *cancel_ = nullptr;
  QAction *hideIdle_ = nullptr, *dark_ = nullptr, *trace_ = nullptr;
  QList<QAction*> steps_;
  QList<QAction*> needModel_;
  QList<std::function<void()>> updaters_;  ///< Of actions that depend on the step, the selection or the settings.
  QList<views::Job*> toolJobs_;
  QMenu* membersMenu_ = nullptr;
  QMenu* toolsMenu_ = nullptr;

  QLabel* banner_ = nullptr;
  QLabel* status_ = nullptr;
  QLabel* activity_ = nullptr;
  QWidget* progress_ = nullptr;
  QTabWidget* tabs_ = nullptr;
  QList<QDockWidget*> docks_;
  views::WelcomePage* welcome_ = nullptr;
  views::GraphPane* graph_ = nullptr;
  views::TimelinePanel* timeline_ = nullptr;
  views::Inspector* inspector_ = nullptr;
  views::RunPanel* runPanel_ = nullptr;
  views::ValuesPanel* values_ = nullptr;
  views::BackendsPanel* backends_ = nullptr;
  views::ChartPanel* memoryMap_ = nullptr;
  views::ChartPanel* profileChart_ = nullptr;
  QMap<QString, views::TablePanel*> tables_;
};

}  // namespace passlens::app
