# The published methods on the real files, which may not be redistributed: kedro run --env real --pipeline=NAME
# docs/published-methods.md says what each file is.

_folder: ../shared/data

_bdi: &bdi
  path: ${_folder}/bdi/panel.csv
  end: 2017-07-31
  past: [bci, bpi, bsi, bhsi, brent, deliveries, capesize_4tc, clarksea]
  join:
    - path: ${_folder}/bdi/clarksons_clarksea_weekly.xlsx
      columns: {clarksea: ClarkSea Index}
      delay: 3D
    - path: ${_folder}/bdi/clarksons_fleet_monthly.csv
      columns:
        deliveries:
          change: true
          sum:
            - Handysize Bulkcarrier Fleet Development [DWT million]
            - Handymax Bulkcarrier Fleet Development [DWT million]
            - Panamax Bulkcarrier Fleet Development [DWT million]
            - Capesize Bulkcarrier Fleet Development [DWT million]

bdi_paper:
  data: *bdi
  backtest: {start: 2015-02-03}

bdi_paper_stage2:
  data: *bdi
  backtest: {start: 2016-08-01}

# Trained on 2014 to 2017. The published test is the last four weeks of this backtest.
load_paper: &load
  data:
    path: ${_folder}/load/kpx_demand_2013_2020.csv
    start: 2014-01-01
    end: 2018-11-25
  backtest: {start: 2018-01-01}

load_paper_grid2: *load
load_paper_week: *load

claims_paper:
  data:
    path: ${_folder}/claims/nhis_national.csv
    end: 2020-09-30
  backtest: {start: 2020-07-18}
