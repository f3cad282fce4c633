import { accounts } from "./accounts";
import { answers } from "./answers";
import { audit } from "./audit";
import { chat } from "./chat";
import { errors } from "./errors";
import { figures } from "./figures";
import { models } from "./models";
import { personal } from "./personal";
import { results } from "./results";
import { routing } from "./routing";
import { team } from "./team";

export const spanish = {
  ...chat,
  ...accounts,
  ...models,
  ...personal,
  ...team,
  ...answers,
  ...results,
  ...routing,
  ...audit,
  ...errors,
  ...figures,
};
